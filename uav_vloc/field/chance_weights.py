"""Written by benchmarks/fix_chance.py --fit."""

BIAS = -8.3739
WEIGHTS = (
    1.9285,  # size
    4.7667,  # variety
    2.1615,  # contrast
    -0.4184,  # slide
    -1.3762,  # rival
)
