"""ROS 2 bags, read and written with no ROS installed."""
