"""The ROS 2 nodes: they convert, call and publish. The only place that imports ROS."""
