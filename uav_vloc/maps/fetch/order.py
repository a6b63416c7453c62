"""What a fetch will get, settled and told before any tile is asked for."""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.maps.fetch.area import Area
from uav_vloc.maps.fetch.client import Client
from uav_vloc.maps.fetch.matrix import Matrix, TileXy, coarsest_within
from uav_vloc.maps.fetch.mosaic import write_mosaic
from uav_vloc.maps.fetch.presets import PRESETS, Provider
from uav_vloc.maps.fetch.services import open_service
from uav_vloc.maps.fetch.tiles import TileCache, download
from uav_vloc.maps.plan import MAX_MAP_PX

_log = logging.getLogger(__name__)

_HEIGHT_IN_PIXELS = 120  # a 60 degree view then spans 140 by 100 pixels
_FINEST_NEEDED_M = 0.3
_TERRAIN_PIXEL_M = 20.0
_TERRAIN_MARGIN_M = 2000.0  # imagery comes in whole tiles, and terrain must cover those
_JPEG_BYTES_A_PX, _PNG_BYTES_A_PX = 0.3, 2.5


def provider_of(source: str, attribution: str | None, heights: str | None) -> Provider:
    if source not in PRESETS and not source.startswith(("http://", "https://")):
        raise InputError(f"--source: give an http(s) address or a preset: {', '.join(PRESETS)}")
    provider = PRESETS.get(source) or Provider(source, heights=heights)
    if heights not in (None, provider.heights):
        raise InputError(f"--heights {heights}: is not what the preset {source} holds")
    return replace(provider, attribution=attribution or provider.attribution)


@dataclass(frozen=True)
class Order:
    provider: Provider
    client: Client
    area: Area
    matrix: Matrix
    tiles: list[TileXy]
    cache: TileCache

    @classmethod
    def of(
        cls,
        provider: Provider,
        area: Area,
        height_m: float,
        rate: float,
        layer: str | None = None,
        zoom: int | None = None,
    ) -> "Order":
        client = Client(provider.url, rate)
        south, west, north, east = provider.bounds_deg
        lat_deg, lon_deg = area.grid.to_lat_lon_deg(*area.corners_m.mean(axis=0))
        if not (south <= lat_deg <= north and west <= lon_deg <= east):
            raise InputError(
                f"--source: does not cover latitude {lat_deg:.3f}, longitude {lon_deg:.3f}"
            )
        service = open_service(provider, layer, client)
        wanted_m = max(height_m / _HEIGHT_IN_PIXELS, _FINEST_NEEDED_M)
        if provider.heights:
            area, wanted_m = area.widened(_TERRAIN_MARGIN_M), _TERRAIN_PIXEL_M
        matrices = [matrix for matrix in service.matrices if zoom in (None, matrix.zoom)]
        if not matrices:
            first, last = service.matrices[0].zoom, service.matrices[-1].zoom
            raise InputError(f"--zoom {zoom}: this source has {first} to {last}")
        matrix = coarsest_within(matrices, area, wanted_m)
        pixel_m = matrix.pixel_m(area)
        if area.size_m.prod() / pixel_m**2 > MAX_MAP_PX:
            raise InputError(
                f"the area is over a map's limit of {MAX_MAP_PX:,} pixels at zoom {matrix.zoom}; "
                "fetch less, or give a lower --zoom"
            )
        if not (tiles := matrix.tiles_under(area)):
            raise InputError(f"{client.host}: its tiles do not reach this area")
        if pixel_m > 2 * wanted_m and not provider.heights:
            _log.warning("%.2g m a pixel is too coarse for flight at %.0f m", pixel_m, height_m)
        credit = provider.attribution or client.scrubbed(service.attribution) or client.host
        provider = replace(provider, attribution=credit)
        return cls(provider, client, area, matrix, tiles, TileCache.open(matrix))

    def summary(self, rate: float) -> str:
        width_m, height_m = self.area.size_m
        lacking = len(self.cache.lacking(self.tiles))
        is_png = "png" in self.matrix.template.lower().replace("jpgpng", "")
        tile_bytes = math.prod(self.matrix.tile_px) * (
            _PNG_BYTES_A_PX if is_png else _JPEG_BYTES_A_PX
        )
        return (
            f"{width_m:,.0f} x {height_m:,.0f} m at zoom {self.matrix.zoom}, "
            f"{self.matrix.pixel_m(self.area):.2g} m a pixel: {len(self.tiles):,} tiles, "
            f"{lacking:,} to download (about {math.ceil(lacking * tile_bytes / 1e6):,} MB, "
            f"{lacking / rate:,.0f} s or more)"
        )

    def fetch(self, out: Path, skip_failed: bool) -> int:
        """Writes the raster, whole or not at all. Gives the number of tiles that are holes."""
        download(self.matrix, self.tiles, self.cache, self.client, skip_failed)
        credit, heights = self.provider.attribution, self.provider.heights
        filled = write_mosaic(out, self.matrix, self.tiles, self.cache, credit, heights)
        return len(self.tiles) - filled
