"""track.csv: the localiser's answer for each frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from uav_vloc.localize.types import Fix, Refusal
from uav_vloc.recordings.results.export import frame_cells, place_cells, writing_rows

COLUMNS = (
    *("frame", "time_s", "status", "reason", "lat_deg", "lon_deg", "height_agl_m", "yaw_deg"),
    *("cov_ee_m2", "cov_en_m2", "cov_nn_m2", "latency_ms"),
)


@contextmanager
def writing_track(*paths: Path, joined: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `write`, as defined here. The files appear only on success."""
    with writing_rows(paths, COLUMNS, joined=joined) as write_row:

        def write(
            frame_index: int,
            time_s: float | None,
            answer: Fix | Refusal,
            latency_ms: float,
            coasting: Refusal | None = None,
        ) -> None:
            row = frame_cells(frame_index, time_s, latency_ms) | _answer_cells(answer)
            write_row(row | {"status": "coast", "reason": coasting.value} if coasting else row)

        yield write


def _answer_cells(answer: Fix | Refusal) -> dict[str, object]:
    if isinstance(answer, Refusal):
        return {"status": "lost", "reason": answer.value}
    return {
        "status": "fix",
        **place_cells(answer.lat_deg, answer.lon_deg, answer.covariance_enu_m2),
        "height_agl_m": "" if answer.height_agl_m is None else f"{answer.height_agl_m:.2f}",
        "yaw_deg": f"{round(answer.yaw_deg, 2) % 360:.2f}",
    }
