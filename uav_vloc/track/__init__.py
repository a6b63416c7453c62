"""Follows a marked target from frame to frame."""
