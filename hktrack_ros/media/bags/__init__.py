"""MCAP, sqlite3 and ROS 1 bags, without ROS."""
