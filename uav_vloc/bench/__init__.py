"""Our localiser beside its peers, in one run."""
