"""Written by benchmarks/fix_chance.py --fit."""

BIAS = 0.0
WEIGHTS = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
