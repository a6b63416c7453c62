"""Frames and map fixes to a continuous pose that can be flown on."""
