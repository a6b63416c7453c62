"""Frames, cameras, geodesy and heights: the one home of every convention."""
