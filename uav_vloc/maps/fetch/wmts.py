"""A WMTS, in any tile matrix set."""

import math
import re
from urllib.parse import parse_qsl, urlsplit
from xml.etree.ElementTree import Element

from uav_vloc.maps.fetch.client import Client
from uav_vloc.maps.fetch.matrix import (
    MERCATOR,
    Matrix,
    Service,
    metres_a_unit,
    northing_first,
)
from uav_vloc.maps.fetch.ogc import (
    best_crs,
    chosen_layer,
    credit_line,
    first_of,
    is_document,
    is_mercator,
    query_of,
    text_at,
    texts_at,
    with_query,
)
from uav_vloc.maps.georeference import coordinate_system

_OGC_PIXEL_M = 0.00028  # what a scale denominator divides
_HREF = "{http://www.w3.org/1999/xlink}href"


def open_wmts(root: Element, url: str, name: str | None, client: Client) -> Service:
    layers = {text_at(e, "Identifier"): e for e in root.iterfind("{*}Contents/{*}Layer")}
    name, layer = chosen_layer(layers, name, client)
    sets = {text_at(e, "Identifier"): e for e in root.iterfind("{*}Contents/{*}TileMatrixSet")}
    links = {
        text_at(sets[text_at(link, "TileMatrixSet")], "SupportedCRS"): link
        for link in layer.findall("{*}TileMatrixSetLink")[::-1]
    }
    crs = best_crs(list(links)[::-1])
    set_name = text_at(links[crs], "TileMatrixSet")
    served = texts_at(links[crs], "TileMatrixSetLimits/TileMatrixLimits/TileMatrix")
    template = _with_key(_template(root, layer, url, set_name), url)
    crs = MERCATOR if is_mercator(crs) else crs
    system = coordinate_system(crs, client.host)[0]
    levels = sorted(sets[set_name].iterfind("{*}TileMatrix"), key=_scale, reverse=True)
    matrices = []
    for zoom, level in enumerate(levels):
        if not served or text_at(level, "Identifier") in served:
            corner = [float(value) for value in text_at(level, "TopLeftCorner").split()]
            left, top = corner[::-1] if northing_first(system) else corner
            width, height, rows, columns = (
                int(text_at(level, tag))
                for tag in ("TileWidth", "TileHeight", "MatrixHeight", "MatrixWidth")
            )
            pixel = _scale(level) * _OGC_PIXEL_M / metres_a_unit(system)
            if not all(0 < value < math.inf for value in (pixel, width, height)):
                raise ValueError("a tile has no size")
            address = template.replace("{z}", text_at(level, "Identifier"))
            sizes = (width, height), (rows, columns)
            matrices.append(Matrix(zoom, crs, left, top, pixel, *sizes, address))
    if not matrices:
        raise ValueError(f"{name} has no tile matrix")
    credit = text_at(root, "ServiceProvider/ProviderName") or text_at(layer, "Title")
    terms = text_at(root, "ServiceIdentification/AccessConstraints")
    return Service(matrices, credit_line(credit, terms))


def _template(root: Element, layer: Element, url: str, set_name: str) -> str:
    styles = ("Style[@isDefault='true']", "Style")
    style = next(filter(None, (text_at(layer, f"{path}/Identifier") for path in styles)), "")
    fields = {
        **{text_at(e, "Identifier"): text_at(e, "Default") for e in layer.iterfind("{*}Dimension")},
        **{"Layer": text_at(layer, "Identifier"), "Style": style, "TileMatrixSet": set_name},
        **{"TileMatrix": "{z}", "TileRow": "{y}", "TileCol": "{x}"},
    }
    resources = layer.iterfind("{*}ResourceURL[@resourceType='tile']")
    templates = {e.attrib["format"]: e.attrib["template"] for e in resources}
    form = first_of(("image/jpeg", "image/png"), list(templates) or texts_at(layer, "Format"))
    if not templates:
        # The address that a server gives for itself is often wrong behind a proxy.
        get = root.find(".//{*}Operation[@name='GetTile']//{*}Get")
        endpoint = get.attrib[_HREF] if get is not None and is_document(url) else url
        request = {"SERVICE": "WMTS", "REQUEST": "GetTile", "VERSION": "1.0.0", "FORMAT": form}
        return with_query(endpoint, **request, **fields)
    values = {name.lower(): value for name, value in fields.items()}
    return re.sub(r"{(\w+)}", lambda field: values[field[1].lower()], templates[form])


def _with_key(template: str, url: str) -> str:
    """Passes on the login and parameters of the user's address, but only to the same server."""
    ours, theirs = urlsplit(url), urlsplit(template)
    if (theirs.scheme, theirs.hostname, theirs.port) != (ours.scheme, ours.hostname, ours.port):
        return template
    present = {"SERVICE", "REQUEST", *query_of(template)}
    lacking = {name: v for name, v in parse_qsl(ours.query) if name.upper() not in present}
    return with_query(theirs._replace(netloc=ours.netloc).geturl(), **lacking)


def _scale(level: Element) -> float:
    return float(text_at(level, "ScaleDenominator"))
