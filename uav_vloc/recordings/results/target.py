"""target.csv: the tracker's answer for each frame."""

from uav_vloc.recordings.results.export import frame_cells, place_cells
from uav_vloc.track.geolocate import GroundPoint
from uav_vloc.track.types import Target

COLUMNS = (
    *("frame", "time_s", "status", "x", "y", "w", "h", "score", "lat_deg", "lon_deg"),
    *("cov_ee_m2", "cov_en_m2", "cov_nn_m2", "latency_ms"),
    *("reason", "velocity_east_m_s", "velocity_north_m_s"),
)


def target_row(
    index: int, time_s: float | None, target: Target, point: GroundPoint | None, latency_ms: float
) -> dict[str, object]:
    row = frame_cells(index, time_s, latency_ms) | {
        "status": "tracking" if target.box else "lost",
        "score": f"{target.score:.3f}",
        "reason": target.loss and target.loss.value,
    }
    if target.box:
        row |= {name: f"{value:.2f}" for name, value in target.box._asdict().items()}
    if point:
        row |= place_cells(point.lat_deg, point.lon_deg, point.covariance_en_m2)
        if point.velocity_en_m_s is not None:
            east, north = point.velocity_en_m_s
            row |= {"velocity_east_m_s": f"{east:.2f}", "velocity_north_m_s": f"{north:.2f}"}
    return row
