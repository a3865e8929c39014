"""The lifecycle node, its bag player and its demo: the only place that imports rclpy."""
