"""QATM and correlation: arrays in, scores out."""
