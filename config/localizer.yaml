# Every parameter of localizer_node, at its default. Copy this file and keep the lines you change:
#   ros2 launch uav_vloc localizer.launch.py params_file:=my.yaml
/**:
  ros__parameters:
    # A map from `uav-vloc map build`, or a georeferenced raster, which is built once. Required.
    map: ""

    # --- Input ---
    # true: read CompressedImage from image/compressed, not Image from image.
    compressed: false
    # A camera_calibration YAML file, to use in place of the camera_info topic.
    camera_file: ""
    # auto: a named autopilot; else the topic `imu`, as whichever of Imu, PoseStamped and Odometry
    # its publisher sends. imu, pose or odometry: that type, on the topic of that name. Or autopilot,
    # or none. The orientation is of a forward-left-up body in east-north-up.
    attitude_source: auto
    # Added to the source's heading to make it true: for a magnetic one, the declination, east positive.
    yaw_offset_deg: 0.0
    # What the topic `height` carries: range (Range, vertical), slant_range (Range, along the body's
    # down axis), float64, navsatfix, pose or odometry (their z). Or autopilot, or none.
    # auto: a named autopilot; else whichever of those types the publisher sends.
    height_source: auto
    # What it is measured from: ground, takeoff, sea_level or ellipsoid. auto is ground for a
    # range, ellipsoid for navsatfix and takeoff for the others.
    height_datum: auto
    # How long a frame waits for attitude, height and camera_info that arrive after it.
    telemetry_wait_s: 0.1
    # Telemetry further than this from a frame's stamp is stale, and the frame is refused.
    max_telemetry_gap_s: 0.5
    # Diagnostics call an input silent after this long without a message.
    silent_after_s: 2.0
    # Standard deviation of the topic `velocity`, where its messages state none.
    velocity_sigma_m_s: 0.5
    # Standard deviation of the topic `gnss`, for the warning that it disagrees with the pose.
    gnss_sigma_m: 3.0
    # A starting point's standard deviation is taken to be at least this.
    start_sigma_m: 30.0

    # --- Output ---
    map_frame: map
    # The vehicle's forward-left-up frame.
    base_frame: base_link
    # true: publish map_frame -> odom_frame on tf. Another node gives odom_frame -> base_frame.
    publish_tf: false
    # Set it to base_frame's name if no node does: tf then gets map_frame -> base_frame.
    odom_frame: odom
    # Stands in for a fix's altitude where that would be NaN, which navsat_transform_node drops.
    # unknown_altitude_m: 0.0
    # A folder for the flight log that `uav-vloc report` reads, a file a run. Empty: none is kept.
    flight_log_dir: ""
    # The most that one file takes. Past it, the oldest rows make way.
    flight_log_mb: 200

    # --- Camera mounting. At zero it looks down, with the top of the image toward the nose. ---
    # parameters: the three angles below, or a gimbal once one reports.
    # tf: from base_frame to the image's frame_id, which is an optical frame (z along the view).
    # tf_link: the same for a frame_id with x along the view and z up, as Gazebo's camera_link is.
    mounting_source: parameters
    # Turns the top of the image toward the right wing.
    mount_yaw_deg: 0.0
    # Then swings the view toward the top of the image.
    tilt_deg: 0.0
    # Then swings the view toward the left of the image.
    mount_roll_deg: 0.0
    # Added to a tilt that a gimbal, tf or telemetry.csv gives.
    tilt_offset_deg: 0.0
    # How long after its exposure a frame is stamped. Its telemetry is taken from that much earlier.
    camera_delay_s: 0.0

    # --- The map's own error, from `uav-vloc calibrate`: metres added to every place on it ---
    map_offset_east_m: 0.0
    map_offset_north_m: 0.0

    # --- The site. Both are unknown unless set. ---
    # The take-off point's height above sea level: ties a height above take-off to the map's terrain.
    # takeoff_amsl_m: 420.0
    # Sea level's height above the WGS 84 ellipsoid. Without it the fix's altitude is NaN.
    # geoid_undulation_m: 48.0

    # --- How far telemetry is off, as standard deviations ---
    yaw_sigma_deg: 3.0
    tilt_sigma_deg: 0.5
    height_sigma_percent: 4.0

    # --- When to refuse ---
    # The camera looks further than this from straight down.
    max_off_nadir_deg: 55.0
    # The position's standard deviation is larger than this.
    max_sigma_m: 8.0
    # Coasting ends, and the state is `lost`, when the standard deviation grows past this.
    max_coast_sigma_m: 15.0

    # --- Method ---
    # correlation. Or, both as published and far slower: places, which first tries what a place
    # index ranks best, and qatm, which is QATM over the whole map.
    method: correlation
    # After a confirmed match, odometry alone carries the pose for this long. 0 to 0.8.
    match_interval_s: 0.4
    # true: carry nothing over from one frame to the next. No pose then reaches an autopilot.
    independent: false
    # thin, vgg16, or an ONNX file from `uav-vloc train features`.
    features: thin
    # For vgg16: a folder that holds the ImageNet weights. Empty: the model hub.
    weights_dir: ""
    # auto, cpu or tensorrt.
    runner: auto
    # CPU threads for matching. 0: one fewer than there are cores, three at most.
    threads: 0

    # --- Autopilot ---
    # Nothing is sent to an autopilot until one is named. See docs/autopilots.md.
    autopilot: none
    # false: take the autopilot's telemetry but send it no position, as on a first flight.
    autopilot_send: true
    # Take the autopilot's velocity, which carries the pose while the camera sees nothing.
    autopilot_velocity: true
    # Take the attitude of its gimbal, if one reports. false if the camera is not on that gimbal.
    autopilot_gimbal: true
    # auto: the range finder while it is steady, else the barometer. barometer: never the former.
    autopilot_height: auto

    # What stands before /fmu in PX4's topics, such as px4_1 for a second vehicle.
    px4_namespace: ""
    # global_position: aux_global_position. visual_odometry: metres on the map, with velocity.
    px4_output: global_position
    # Must equal EKF2_AGP0_ID (PX4 1.18).
    px4_source_id: 1
    # Must not exceed EKF2_DELAY_MAX. Older poses are counted and not sent.
    px4_delay_max_ms: 200

    # ArduPilot's link: a serial device (/dev/ttyTHS1), udpin:HOST:PORT, udpout:HOST:PORT or
    # tcp:HOST:PORT. It has no default.
    mavlink_address: ""
    # Of a serial link. Must equal SERIALn_BAUD.
    mavlink_baud: 921600
    # The vehicle's MAVLink system id. 0: the first ArduPilot heard, for a link to one vehicle.
    mavlink_system_id: 0
    # Which of ArduPilot's receivers this is: 1 for GPS1_TYPE = 14, 2 for GPS2_TYPE = 14.
    ardupilot_gps: 2
    # Must equal that receiver's GPSn_DELAY_MS. Each position sent is this old.
    ardupilot_gps_delay_ms: 200
    # The count claimed. EKF3 wants 6; more than real GNSS has would displace it.
    ardupilot_satellites: 6
