"""Written by benchmarks/fix_chance.py --fit."""

BIAS = -9.4325
WEIGHTS = (
    2.2867,  # size
    4.6388,  # variety
    2.1256,  # contrast
    -0.6345,  # slide
    -1.1125,  # rival
)
