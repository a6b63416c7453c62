"""PX4 and ArduPilot, in and out. Nothing here commands the vehicle."""
