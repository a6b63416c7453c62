"""Rasters to a built map: imagery, descriptors and terrain on one metric grid."""
