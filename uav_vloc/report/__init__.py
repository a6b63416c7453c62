"""Scores, pictures and the HTML report of what the localiser and the tracker answered."""
