"""Pictures and scores of what the localiser answered."""
