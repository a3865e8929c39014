<?xml version="1.0"?>
<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>Stands in for tf2_msgs in the demo and the tests, where there is no ROS install. Not for robots.</description>
  <maintainer email="maintainers@hktrack.invalid">The hktrack_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
