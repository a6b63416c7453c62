"""Flight folders, photos and video as one stream of frames, and tracks as files."""
