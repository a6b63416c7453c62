"""Finds a drone on a satellite map, without GNSS."""

__version__ = "0.2.0"
