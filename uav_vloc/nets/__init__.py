"""Each network once in torch, its weights, its export and the runners."""
