"""What was last heard on one input, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum


class Fault(str, Enum):
    UNUSABLE = "unusable"  # NaN, out of range or malformed
    OUT_OF_ORDER = "out_of_order"  # stamped before its predecessor; it is still used
    LATE = "late"  # it arrives too long after the frames that it belongs to
    EARLY = "early"  # stamped far ahead of the frames: another clock
    SILENT = "silent"  # it has stopped


@dataclass
class Source:
    count: int = 0
    heard_s: float | None = None  # on the monotonic clock, like every wait of the inbox
    stamp_s: float | None = None
    problem: str = ""  # `fault` in words
    fault: Fault | None = None  # until the next message
    faults: Counter[str] = field(default_factory=Counter)  # by name, since the start

    def blame(self, fault: Fault, problem: str) -> None:
        self.fault, self.problem = fault, problem
        self.faults = self.faults + Counter([fault.value])  # a new one: copies share the old
