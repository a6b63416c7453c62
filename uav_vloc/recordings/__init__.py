"""Whatever was recorded, as one stream of frames, and a run's results as files.

`open.open_recording` is the way in. `find` says which files there are, and then `photo_flight`,
`video_flight` (with `logs`) or `bags` gives the frames. A bag takes the nodes' own way: `messages`
decodes, and `live` pairs each frame with its telemetry. `results` writes what comes out.
"""
