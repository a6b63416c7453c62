"""What a sighting must score: some fixed amount, and some share of what this target usually does.

Fixed bars alone let a target that is slowly covered teach the filter its cover, which is then
tracked in its place. A target that keeps its colours has only changed its pose, and is let off.
"""

from uav_vloc.track.tuning import Tuning

_FIRST_USUAL = 0.7
_FASTEST = 0.2  # the most that one frame counts for


class Bars:
    def __init__(self, tuning: Tuning) -> None:
        self._tuning, self._usual = tuning, _FIRST_USUAL

    def keep(self, likeness: float) -> float:
        return max(self._tuning.keep, self._tuning.keep_usual * self._owed(likeness))

    @property
    def learn(self) -> float:
        return max(self._tuning.learn, self._tuning.learn_usual * self._usual)

    def retake(self, away_sizes: float, likeness: float) -> float:
        """For a lost target, this far from where it was expected."""
        tuning = self._tuning
        far = min(1.0, away_sizes / (2 * tuning.near_sizes)) ** 2
        fixed = tuning.retake_near + far * (tuning.retake_far - tuning.retake_near)
        return max(fixed, tuning.retake_usual * self._owed(likeness))

    def trust(self, score: float) -> float:
        """0 to 1: how far a sighting may change the size, which a part in view would shrink."""
        return min(1.0, score / self._usual) ** 2

    def note(self, score: float, elapsed_s: float) -> None:
        """Of a sighting that was taken."""
        self._usual += (score - self._usual) * min(_FASTEST, elapsed_s / self._tuning.usual_s)

    def _owed(self, likeness: float) -> float:
        return self._usual * (likeness < self._tuning.same_colour)
