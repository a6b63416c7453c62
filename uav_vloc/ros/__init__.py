"""The ROS 2 node: converts, calls and publishes. The only place that imports ROS."""
