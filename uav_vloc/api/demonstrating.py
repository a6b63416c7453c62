"""A generated flight, located, tracked and reported."""

from pathlib import Path

from uav_vloc.api.common import Say, log_line
from uav_vloc.api.following import follow
from uav_vloc.api.locating import locate
from uav_vloc.api.reporting import write_report
from uav_vloc.errors import InputError
from uav_vloc.files import AnyPath
from uav_vloc.recordings.demo import MAP, demo_bag, demo_chase, demo_flight
from uav_vloc.recordings.flight import MARK
from uav_vloc.settings import Settings

_FRAMES = 120


def demo(
    out: AnyPath = "demo",
    *,
    bag: bool = False,
    settings: Settings | None = None,
    say: Say = log_line,
) -> Path:
    """Fills the folder `out`, as `uav-vloc demo` does. Returns the report's file."""
    out = Path(out)
    flight, track, picture = out / "flight", out / "track.csv", out / "track.png"
    chase, target, page = out / "chase", out / "target.csv", out / "report.html"
    for result, source in ((track, flight), (picture, flight), (page, flight), (target, chase)):
        if result.exists() and not (source / MARK).exists():
            raise InputError(f"{result}: is not an earlier demo's; name another folder with --out")
    say("This world is synthetic: its figures say nothing of accuracy over real ground.")
    if bag:
        demo_bag(out / "bag", _FRAMES)
    demo_flight(flight, _FRAMES)
    recording = out / "bag" if bag else flight
    locate(recording, flight / MAP, track, settings=settings, picture=picture, say=say)
    follow(chase, demo_chase(chase), target, map_path=flight / MAP, settings=settings, say=say)
    write_report(
        track,
        page,
        map_path=flight / MAP,
        recording=recording,
        target=target,
        target_recording=chase,
        title="Demo flight over a synthetic world",
        settings=settings,
    )
    say(f"{page}: open it in a browser")
    return page
