"""Training of the descriptors."""
