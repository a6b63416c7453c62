"""target.csv: the tracker's answer for each frame."""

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
    row: dict[str, object] = {
        "frame": index,
        "time_s": None if time_s is None else round(float(time_s), 6),
        "status": "tracking" if target.box else "lost",
        "score": f"{target.score:.3f}",
        "latency_ms": f"{latency_ms:.2f}",
        "reason": target.loss and target.loss.value,
    }
    if target.box:
        row |= {name: f"{value:.2f}" for name, value in target.box._asdict().items()}
    if point:
        (ee, en), (_, nn) = point.covariance_en_m2
        row |= {"lat_deg": f"{point.lat_deg:.8f}", "lon_deg": f"{point.lon_deg:.8f}"}
        row |= {"cov_ee_m2": f"{ee:.6g}", "cov_en_m2": f"{en:.6g}", "cov_nn_m2": f"{nn:.6g}"}
        if point.velocity_en_m_s is not None:
            east, north = point.velocity_en_m_s
            row |= {"velocity_east_m_s": f"{east:.2f}", "velocity_north_m_s": f"{north:.2f}"}
    return row
