"""A raster for an area, from a tile server. Nothing else in maps/ uses the network."""
