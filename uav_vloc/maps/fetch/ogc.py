"""What WMS and WMTS share: reading capabilities, and writing requests."""

from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree.ElementTree import Element

from uav_vloc.errors import InputError
from uav_vloc.maps.fetch.client import Client
from uav_vloc.maps.fetch.matrix import MERCATOR

_LAYERS_NAMED = 20


def chosen_layer(
    layers: dict[str, Element], name: str | None, client: Client
) -> tuple[str, Element]:
    if name is None and len(layers) == 1:
        (name,) = layers
    if name is None or name not in layers:
        names = ", ".join(list(layers)[:_LAYERS_NAMED]) + ", ..." * (len(layers) > _LAYERS_NAMED)
        raise InputError(f"{client.host}: give a --layer that it has: {client.scrubbed(names)}")
    return name, layers[name]


def best_crs(names: list[str]) -> str:
    if not names:
        raise ValueError("the layer has no coordinate system")
    return next(filter(is_mercator, names), names[0]).replace("EPSG:900913", MERCATOR)


def is_mercator(crs: str) -> bool:
    return crs.endswith((":3857", "/3857", ":900913"))


def first_of(wanted: tuple[str, ...], offered: list[str]) -> str:
    return next((form for form in wanted if form in offered), offered[0] if offered else wanted[0])


def credit_line(name: str, terms: str) -> str:
    return f"{name} ({terms})" if terms.lower() not in ("", "none") else name


def texts_at(element: Element, path: str) -> list[str]:
    """In any namespace."""
    found = element.iterfind("/".join("{*}" + tag for tag in path.split("/")))
    return [(child.text or "").strip() for child in found]


def text_at(element: Element, path: str) -> str:
    return next(iter(texts_at(element, path)), "")


def is_document(url: str) -> bool:
    """The address of the capabilities as a file, and not of a service that takes requests."""
    return urlsplit(url).path.lower().endswith(".xml")


def query_of(url: str) -> dict[str, str]:
    return {name.upper(): value for name, value in parse_qsl(urlsplit(url).query)}


def with_query(url: str, /, **values: str | None) -> str:
    """Sets these parameters, or with None removes them. Their names' case does not count."""
    parts, names = urlsplit(url), {name.upper() for name in values}
    pairs = [pair for pair in parse_qsl(parts.query, True) if pair[0].upper() not in names]
    pairs += [(name, value) for name, value in values.items() if value is not None]
    return parts._replace(query=urlencode(pairs, safe="{}:/,")).geturl()
