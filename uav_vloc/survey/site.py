"""Where the photos say that they were taken, in metres."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyproj
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.maps.terrain import PLAUSIBLE_AMSL_M
from uav_vloc.recordings.exif import PhotoTags


@dataclass(frozen=True)
class Site:
    crs: str  # the UTM zone
    origin_m: NDArray  # the easting and northing that positions count from
    enu_m: NDArray  # (N, 3), NaN where a photo does not say
    height_zero_m: float | None  # add it to heights to have the datum; None if no photo has one
    height_source: str

    @classmethod
    def of(cls, tags: Sequence[PhotoTags], takeoff_amsl_m: float | None) -> "Site":
        lat_deg, lon_deg = np.array([each.lat_lon_deg or (np.nan, np.nan) for each in tags]).T
        middle = np.argsort(lon_deg)[np.isfinite(lon_deg).sum() // 2]  # NaN sorts last
        zone = int((lon_deg[middle] + 180) // 6) % 60 + 1
        crs = f"EPSG:{(32600 if lat_deg[middle] >= 0 else 32700) + zone}"
        project = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
        east_north_m = np.column_stack(project(lon_deg, lat_deg))
        east_north_m[~np.isfinite(east_north_m).all(axis=1)] = np.nan
        origin_m = east_north_m[middle].round()
        up_m, zero_m, source = _heights_m(tags, takeoff_amsl_m)
        return cls(crs, origin_m, np.column_stack([east_north_m - origin_m, up_m]), zero_m, source)


def _heights_m(
    tags: Sequence[PhotoTags], takeoff_amsl_m: float | None
) -> tuple[NDArray, float | None, str]:
    """Height above take-off is the steadier, so altitude only says where take-off was."""
    altitude_m, above_m = np.array([(t.altitude_m, t.height_takeoff_m) for t in tags], float).T
    # Cameras with no altitude write 0.
    altitude_m[(altitude_m < PLAUSIBLE_AMSL_M[0]) | (altitude_m > PLAUSIBLE_AMSL_M[1])] = np.nan
    altitude_m[altitude_m == 0] = np.nan
    has_altitude, has_above = np.isfinite(altitude_m), np.isfinite(above_m)
    if takeoff_amsl_m is not None:
        if not has_above.any():
            raise InputError("--takeoff-amsl: the photos do not record their height above take-off")
        return above_m, takeoff_amsl_m, "above sea level, from the take-off's given height"
    if has_altitude.any():
        source = "from the photos' GNSS altitude, which can be tens of metres off sea level"
        if has_above[has_altitude].all():
            return above_m, float(np.nanmedian(altitude_m - above_m)), source
        return altitude_m, 0.0, source
    if has_above.any():
        return above_m, 0.0, "above take-off: the photos record no altitude"
    return above_m, None, "above the median ground: the photos record no altitude"
