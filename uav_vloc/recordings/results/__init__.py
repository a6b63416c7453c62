"""What a run writes: its rows as files, a marked video, and a node's flight log."""
