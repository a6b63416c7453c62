"""What the tracker says of each frame."""

from dataclasses import dataclass
from enum import Enum

from uav_vloc.track.boxes import Box


class Loss(str, Enum):
    """Why a frame has no box."""

    NOT_MARKED = "not_marked"
    NOT_SEEN = "not_seen"  # hidden or out of view; it is being searched for
    UNREADABLE_FRAME = "unreadable_frame"
    OUT_OF_ORDER = "out_of_order"
    # These two end the track, until a target is marked again.
    IMAGE_SIZE_CHANGED = "image_size_changed"
    CLOCK_JUMPED = "clock_jumped"


@dataclass(frozen=True)
class Target:
    box: Box | None  # inside the image; None when lost
    score: float = 0.0  # 0 to 1; when lost, of the best place that was tried
    loss: Loss | None = None
