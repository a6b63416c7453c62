"""Telemetry recorded beside a video: DJI subtitles, and PX4 and ArduPilot logs."""
