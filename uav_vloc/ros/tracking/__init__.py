"""The tracker as a node."""
