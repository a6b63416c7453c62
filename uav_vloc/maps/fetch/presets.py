"""Sources whose licence allows offline copies. docs/map-fetch.md lists them."""

from dataclasses import dataclass

MAX_ZOOM = 22


@dataclass(frozen=True)
class Provider:
    url: str
    attribution: str = ""
    max_zoom: int = MAX_ZOOM
    heights: str | None = None  # how its colours encode terrain
    bounds_deg: tuple[float, float, float, float] = (-90, -180, 90, 180)  # south, west, north, east


PRESETS = {
    "usa": Provider(
        "https://imagery.nationalmap.gov/arcgis/rest/services/USGSNAIPImagery/ImageServer"
        "/exportImage?bbox={bbox}&bboxSR=3857&imageSR=3857&size=256,256&format=jpgpng&f=image",
        "NAIP: USDA and USGS, The National Map (public domain)",
        18,
        bounds_deg=(24, -125, 50, -66),
    ),
    "austria": Provider(
        "https://mapsneu.wien.gv.at/basemap/bmaporthofoto30cm/normal/google3857/{z}/{y}/{x}.jpeg",
        "Orthofoto: basemap.at (CC BY 4.0)",
        19,
        bounds_deg=(46.3, 9.4, 49.1, 17.2),
    ),
    "france": Provider(
        "https://data.geopf.fr/wmts?SERVICE=WMTS&REQUEST=GetTile&VERSION=1.0.0"
        "&LAYER=ORTHOIMAGERY.ORTHOPHOTOS&STYLE=normal&FORMAT=image/jpeg"
        "&TILEMATRIXSET=PM&TILEMATRIX={z}&TILEROW={y}&TILECOL={x}",
        "BD ORTHO: IGN (Licence Ouverte 2.0)",
        19,
        bounds_deg=(41.2, -5.3, 51.2, 9.7),
    ),
    "netherlands": Provider(
        "https://service.pdok.nl/hwh/luchtfotorgb/wmts/v1_0/Actueel_ortho25"
        "/EPSG:3857/{z}/{x}/{y}.jpeg",
        "Luchtfoto: Beeldmateriaal Nederland, through PDOK (CC BY 4.0)",
        19,
        bounds_deg=(50.7, 3.2, 53.7, 7.3),
    ),
    "switzerland": Provider(
        "https://wmts.geo.admin.ch/1.0.0/ch.swisstopo.swissimage/default/current"
        "/3857/{z}/{x}/{y}.jpeg",
        "SWISSIMAGE: © swisstopo",
        19,
        bounds_deg=(45.8, 5.9, 47.9, 10.5),
    ),
    "terrain": Provider(
        "https://s3.amazonaws.com/elevation-tiles-prod/terrarium/{z}/{x}/{y}.png",
        "Terrain Tiles: Mapzen, USGS, NOAA and the others named at "
        "https://github.com/tilezen/joerd/blob/master/docs/attribution.md",
        15,
        heights="terrarium",
    ),
}
