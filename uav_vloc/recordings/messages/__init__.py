"""ROS messages, read by their fields alone: rclpy's and a bag's go through the same code."""
