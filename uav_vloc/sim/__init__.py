"""A generated world, and a camera that flies over it or over any raster."""
