"""One thing that a check found."""

from dataclasses import dataclass
from enum import Enum


class Level(str, Enum):
    OK = "ok"
    WARN = "warn"  # it will fly, but worse than it could; or this could not be checked
    FAIL = "fail"  # do not fly on it


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str  # a word or two, such as "runner" or "imu"
    found: str  # no full stop
    remedy: str = ""  # what to do, unless all is well

    def __str__(self) -> str:
        """One line, whatever a message from elsewhere has put in it."""
        text = f"{self.subject}: {self.found}" + (f" -> {self.remedy}" if self.remedy else "")
        return f"{self.level.value.upper():4}  {' '.join(text.split())}"
