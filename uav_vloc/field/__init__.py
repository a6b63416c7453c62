"""Set-up faults found on the ground: checks and calibration."""
