"""Telemetry and frames as they arrive, paired by time: in the nodes, and replayed from a bag."""
