"""From a frame to a pose on the map, a file a step."""
