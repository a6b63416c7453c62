"""What the commands do, as functions. The package's top exports them."""
