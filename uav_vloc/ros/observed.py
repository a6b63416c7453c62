"""What was seen of a running localiser, as plain values."""

from typing import Any, NamedTuple


class Offer(NamedTuple):
    """One publisher."""

    topic: str
    type: str
    reliable: bool


class Observed(NamedTuple):
    name: str
    reports: list[dict[str, str]]  # its diagnostics, each with its `message` and `time_s`
    parameters: dict[str, Any]  # empty if it did not answer
    offers: list[Offer]  # of all other nodes
