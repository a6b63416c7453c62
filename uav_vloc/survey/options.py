"""A survey's settings. The command line reads its defaults here, so this imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

FEATURES = ("rootsift", "hardnet", "keynet")
PAIRS = ("position", "retrieval")


@dataclass(frozen=True)
class Options:
    features: str = "rootsift"
    weights: Path | None = None  # for hardnet and keynet
    side_px: int = 2400  # larger photos are shrunk to this for finding features
    keypoints: int = 6000
    pairs: str = "position"
    neighbours: int = 20
    resolution_m: float | None = None
    takeoff_amsl_m: float | None = None
    threads: int = 1
