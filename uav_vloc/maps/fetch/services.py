"""An XYZ template, a WMS or a WMTS, as tile matrices from coarse to fine."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from uav_vloc.errors import InputError
from uav_vloc.maps.fetch.client import Client, ServerError
from uav_vloc.maps.fetch.matrix import Service, world_matrix
from uav_vloc.maps.fetch.ogc import (
    is_document,
    query_of,
    with_query,
)
from uav_vloc.maps.fetch.presets import Provider
from uav_vloc.maps.fetch.wms import open_wms
from uav_vloc.maps.fetch.wmts import open_wmts


def open_service(provider: Provider, layer: str | None, client: Client) -> Service:
    url = provider.url.replace("{bbox-epsg-3857}", "{bbox}")
    if fields := set(re.findall(r"{([^{}]*)}", url)) - {"key"}:
        if fields not in ({"z", "x", "y"}, {"z", "x", "-y"}, {"bbox"}):
            raise InputError(
                "--source: a template has {z}, {x} and {y} or {-y}, or else {bbox}; "
                "fill in any other but {key}"
            )
        if layer:
            raise InputError("--layer: is for a WMS or a WMTS, and --source is a template")
        return Service([world_matrix(zoom, url, 256) for zoom in range(provider.max_zoom + 1)])
    query = query_of(url)
    layer = layer or query.get("LAYERS") or query.get("LAYER")
    if not is_document(url):
        kind = query.get("SERVICE") or ("WMTS" if "wmts" in url.lower() else "WMS")
        url = with_query(url, SERVICE=kind, REQUEST="GetCapabilities")
    try:
        root = _capabilities(url, client)
        if root.find("{*}Contents") is not None:
            return open_wmts(root, url, layer, client)
        return open_wms(root, url, layer, client)
    except ServerError as error:
        raise InputError(f"{client.host}: {error}") from None
    except (ValueError, KeyError) as error:
        fault = client.scrubbed(str(error))
        raise InputError(f"{client.host}: its capabilities cannot be used: {fault}") from None


def _capabilities(url: str, client: Client) -> Element:
    body = client.get(url)
    try:
        root = ElementTree.fromstring(body.strip())
    except ElementTree.ParseError:
        root = Element("")
    if not root.tag.endswith("Capabilities"):
        raise ServerError(
            f"is no WMS or WMTS at this address{client.quoted(body)}; "
            "an XYZ source needs {z}, {x} and {y} in it"
        )
    return root
