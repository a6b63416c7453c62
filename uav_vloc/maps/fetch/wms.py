"""A WMS, asked for a grid of pictures."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from uav_vloc.maps.fetch.client import Client
from uav_vloc.maps.fetch.matrix import Service, northing_first, world_matrix
from uav_vloc.maps.fetch.ogc import (
    best_crs,
    chosen_layer,
    credit_line,
    first_of,
    query_of,
    text_at,
    texts_at,
    with_query,
)
from uav_vloc.maps.fetch.presets import MAX_ZOOM
from uav_vloc.maps.georeference import coordinate_system

_WMS_TILE_PX = 512


def open_wms(root: Element, url: str, name: str | None, client: Client) -> Service:
    layers = {text_at(e, "Name"): e for e in root.iterfind(".//{*}Layer") if text_at(e, "Name")}
    name, layer = chosen_layer(layers, name, client)
    # A layer inherits from those that it is in.
    lineage = [e for e in root.iterfind(".//{*}Layer") if layer in e.iter()][::-1]
    systems = " ".join(
        t for e in lineage for tag in ("CRS", "SRS") for t in texts_at(e, tag)
    ).split()
    query, version = query_of(url), root.get("version", "1.3.0")
    crs = query.get("CRS") or query.get("SRS") or best_crs(systems)
    formats = texts_at(root, "Capability/Request/GetMap/Format")
    template = with_query(
        url,
        **{"CRS": None, "SRS": None, "CRS" if version >= "1.3" else "SRS": crs},
        REQUEST="GetMap",
        VERSION=version,
        LAYERS=name,
        STYLES=query.get("STYLES", ""),
        # PNG, because JPEG cannot say where the imagery ends.
        FORMAT=query.get("FORMAT") or first_of(("image/png", "image/jpeg"), formats),
        TRANSPARENT="TRUE",
        WIDTH=str(_WMS_TILE_PX),
        HEIGHT=str(_WMS_TILE_PX),
        BBOX="{bbox}",
    )
    crs = crs.replace("CRS:84", "OGC:CRS84")
    swapped = version >= "1.3" and northing_first(coordinate_system(crs, client.host)[0])
    matrices = [world_matrix(zoom, template, _WMS_TILE_PX, crs) for zoom in range(1, MAX_ZOOM + 1)]
    credit = next(filter(None, (text_at(e, "Attribution/Title") for e in lineage)), "")
    return Service(
        [replace(matrix, northing_first=swapped) for matrix in matrices],
        credit_line(
            credit or text_at(root, "Service/Title"), text_at(root, "Service/AccessConstraints")
        ),
    )
