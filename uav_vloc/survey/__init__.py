"""Photos with GNSS to an orthophoto and a height model."""
