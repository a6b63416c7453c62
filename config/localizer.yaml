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
    # imu (Imu), pose (PoseStamped) or odometry (Odometry), on the topic of that name; or none.
    # The orientation is of a forward-left-up body in east-north-up.
    attitude_source: imu
    # Added to the source's heading to make it true: for a magnetic one, the declination, east positive.
    yaw_offset_deg: 0.0
    # What the topic `height` carries: range (Range, vertical), slant_range (Range, along the body's
    # down axis), float64, navsatfix, pose or odometry (their z); or none.
    height_source: range
    # What it is measured from: ground, takeoff, sea_level or ellipsoid. auto is ground for a
    # range, ellipsoid for navsatfix and takeoff for the others.
    height_datum: auto
    # How long a frame waits for attitude, height and camera_info that arrive after it.
    telemetry_wait_s: 0.1
    # Telemetry further than this from a frame's stamp is stale, and the frame is refused.
    max_telemetry_gap_s: 0.5
    # Diagnostics call an input silent after this long without a message.
    silent_after_s: 2.0

    # --- Output ---
    map_frame: map
    base_frame: base_link

    # --- Camera mounting. At zero it looks down, with the top of the image toward the nose. ---
    # Turns the top of the image toward the right wing.
    mount_yaw_deg: 0.0
    # Then swings the view toward the top of the image.
    tilt_deg: 0.0
    # Then swings the view toward the left of the image.
    mount_roll_deg: 0.0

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
    # correlation, or qatm: QATM over the whole map as published, which is far slower.
    method: correlation
    # After a match, frames are carried by odometry alone for this long. 0: match as many as can be.
    match_interval_s: 0.2
    # true: carry nothing over from one frame to the next. No pose then reaches an autopilot.
    independent: false
    # thin, vgg16, or an ONNX file from `uav-vloc train features`.
    features: thin
    # For vgg16: a folder that holds the ImageNet weights. Empty: the model hub.
    weights_dir: ""
    # auto, cpu or tensorrt.
    runner: auto
    # CPU threads. 0: one a core, four at most.
    threads: 0
