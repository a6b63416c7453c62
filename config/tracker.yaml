# The parameters that only tracker_node has, at their defaults. Copy this file and keep the lines
# that you change:
#   ros2 launch uav_vloc tracking.launch.py map:=site.tif tracker_params_file:=my.yaml
# It takes all of localizer.yaml's too. There `map` may be empty: it then tracks in pixels.
/**:
  ros__parameters:
    # light, resnet50, or a file from `uav-vloc train tracker`.
    network: light
    # Frames are held this long, 30 s at most, so that one can be marked late...
    history_s: 10.0
    # ...unless they take more than this. 512 MB is 6 s of raw 720p at 30 Hz, or 2.7 s of 1080p.
    history_mb: 512
    # The target's frame in its fix and odometry.
    target_frame: target

    # A MAVLink link on which the node is a camera that can track: a serial device,
    # udpin:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT. Empty: none. Two processes cannot share a
    # serial port, so it is not the localiser's. mavlink_baud and mavlink_system_id apply to it.
    camera_mavlink_address: ""
    # 100 to 105. It must differ from that of any other MAVLink camera on the vehicle.
    camera_mavlink_component: 100
    # MAVLink's box names no frame. It is put on the frame this long before the newest: the video's
    # way down plus the command's way up.
    video_delay_s: 0.0
