"""The tracker's thresholds and rates. docs/tracker.md says how they were chosen."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    filter_share: float = 0.75  # of the score; the rest is the network's
    window: float = 0.4  # what a place far from the expected one gives up, as a share of its score
    window_cells: float = 4.0
    centre_share: float = 0.5  # the filter's, of the box's centre
    recent_share: float = 0.3  # of the template; the rest is the marked frame's
    template_rate: float = 0.1
    velocity_s: float = 0.3
    coast_s: float = 3.0  # how long an unseen target is taken to hold its course
    steady_s: float = 1.0  # over which the size of a lost target is averaged
    settle_s: float = 0.3  # for which a target that was taken back teaches nothing
    lesson_s: float = 0.25  # between two updates of the filter, the template and the gauge

    size_rate: float = 0.15  # towards the network's size, each frame
    leash: float = 0.2  # how far the logarithm of a side may stray from the network's
    leash_rate: float = 0.3  # before this is added
    gauge_rate: float = 0.6  # towards the gauge's size
    gauge_shape: float = 0.4  # how far it is believed on a change of shape

    keep: float = 0.3  # the least score of a frame that shows the target
    glimpse: float = 0.18  # and of one worth a second look
    learn: float = 0.45
    retake_near: float = 0.45  # for a lost target, where it was expected
    retake_far: float = 0.65  # and anywhere else
    keep_usual: float = 0.55  # the same bars, as shares of the usual score
    learn_usual: float = 0.8
    retake_usual: float = 0.65
    usual_s: float = 1.0  # over which that is averaged
    same_colour: float = 0.9  # with this likeness in colour, the fixed bars suffice
    near_sizes: float = 2.0
    colour: float = 0.7  # the least likeness in colour of a target that is taken back
