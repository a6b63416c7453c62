"""An XYZ, WMS and WMTS server on loopback, drawn with none of the package's geometry."""

import http.server
import time
from collections import deque
from functools import cache
from urllib.parse import parse_qsl, urlsplit

import cv2
import numpy as np
import pyproj
from map_forms import NORTH_M, UTM, WEST_M, ground, utm_to_pixels

HALF_M = 20037508.342789244
KEY = "s3cret/Key+9"
CENTRE_DEG = pyproj.Proj(UTM)(WEST_M + 80, NORTH_M - 80, inverse=True)[::-1]
# A national grid's own tiles: 200 by 100 pixels of 0.5 m.
_UTM_LEFT, _UTM_TOP = WEST_M - 1030, NORTH_M + 1010
_DEGREE_PIXEL = 180 / 256 / 2**17

WMS = """<?xml version="1.0"?><WMS_Capabilities version="{version}" xmlns="http://www.opengis.net/wms">
<Service><Title>Orthophotos</Title><AccessConstraints>CC BY 4.0</AccessConstraints></Service>
<Capability><Request><GetMap><Format>image/gif</Format><Format>image/png</Format></GetMap></Request>
<Layer><CRS>EPSG:4326</CRS><CRS>EPSG:3857</CRS><Attribution><Title>The County</Title></Attribution>
<Layer><Name>roads</Name></Layer><Layer><Name>ortho &amp; co</Name></Layer></Layer>
</Capability></WMS_Capabilities>"""
WMTS = """<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1">
<ows:OperationsMetadata><ows:Operation name="GetTile"><ows:DCP><ows:HTTP>
<ows:Get xmlns:x="http://www.w3.org/1999/xlink" x:href="{root}/wmts?"/>
</ows:HTTP></ows:DCP></ows:Operation></ows:OperationsMetadata>
<ows:ServiceProvider><ows:ProviderName>The State</ows:ProviderName></ows:ServiceProvider><Contents>
<Layer><ows:Identifier>rest</ows:Identifier>
<Style isDefault="true"><ows:Identifier>plain</ows:Identifier></Style>
<Dimension><ows:Identifier>Time</ows:Identifier><Default>2020</Default></Dimension>
<TileMatrixSetLink><TileMatrixSet>utm</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile"
 template="{root}/rest/{{style}}/{{Time}}/{{TileMatrixSet}}/{{TileMatrix}}/{{TileRow}}/{{TileCol}}"/>
</Layer><Layer><ows:Identifier>kvp</ows:Identifier><Format>image/png</Format>
<TileMatrixSetLink><TileMatrixSet>degrees</TileMatrixSet></TileMatrixSetLink></Layer>
<TileMatrixSet><ows:Identifier>utm</ows:Identifier>
<ows:SupportedCRS>urn:ogc:def:crs:EPSG::32611</ows:SupportedCRS>{fine}{coarse}</TileMatrixSet>
<TileMatrixSet><ows:Identifier>degrees</ows:Identifier>
<ows:SupportedCRS>urn:ogc:def:crs:EPSG::4326</ows:SupportedCRS>{degrees}</TileMatrixSet>
</Contents></Capabilities>"""
_MATRIX = """<TileMatrix><ows:Identifier>{}</ows:Identifier><ScaleDenominator>{}</ScaleDenominator>
<TopLeftCorner>{} {}</TopLeftCorner><TileWidth>{}</TileWidth><TileHeight>{}</TileHeight>
<MatrixWidth>262144</MatrixWidth><MatrixHeight>262144</MatrixHeight></TileMatrix>"""


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


@cache
def picture(crs, left, bottom, right, top, size=(256, 256)):
    """A PNG that is transparent beyond `ground`. None if all of it is."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    x, y = (np.array([left, top]) + corners * (right - left, bottom - top)).T
    seen = utm_to_pixels(*pyproj.Transformer.from_crs(crs, UTM, always_xy=True).transform(x, y))
    warp = cv2.getPerspectiveTransform(seen.T.copy(), np.float32(corners * size - 0.5))
    bgr = cv2.merge(list(ground()[::-1]))
    alpha = cv2.warpPerspective(np.full_like(bgr[..., 0], 255), warp, size, flags=cv2.INTER_NEAREST)
    bgr = cv2.warpPerspective(bgr, warp, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return png(np.dstack([bgr, alpha])) if alpha.any() else None


def _tile(crs, left, top, pixel, size, x, y):
    width, height = np.multiply(size, pixel)
    left, top = left + int(x) * width, top - int(y) * height
    return picture(crs, left, top - height, left + width, top, size)


def _xyz(z, x, y, side=256):
    return _tile("EPSG:3857", -HALF_M, HALF_M, 2 * HALF_M / side / 2 ** int(z), (side,) * 2, x, y)


class TileServer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.requests = []  # (time, path)
        self.script = deque()  # (status, headers, body) for the next requests; None is the truth
        self.always = None

    def content(self, path, query):
        match path.split("/")[1:]:
            case ["xyz", z, x, y]:
                return _xyz(z, x, y)
            case ["retina", z, x, y]:
                return _xyz(z, x, y, 512)
            case ["tms", z, x, y]:
                return _xyz(z, x, 2 ** int(z) - 1 - int(y))
            case ["terrarium", _, _, _]:  # 1234.5 m
                return png(np.full((256, 256, 3), (128, 210, 132), np.uint8))
            case ["wms", version] if query["REQUEST"] == "GetCapabilities":
                return WMS.format(version=version).encode()
            case ["wms", version] if query["LAYERS"] == "ortho & co":
                crs = query["CRS" if version == "1.3.0" else "SRS"]
                a, b, c, d = map(float, query["BBOX"].split(","))
                box = (b, a, d, c) if (version, crs) == ("1.3.0", "EPSG:4326") else (a, b, c, d)
                return picture(crs, *box, (int(query["WIDTH"]), int(query["HEIGHT"])))
            case ["wmts" | "caps.xml"] if query.get("REQUEST") != "GetTile":
                degree_scale = _DEGREE_PIXEL * HALF_M / 180 / 0.00028
                return WMTS.format(
                    root=self.root,
                    fine=_MATRIX.format("fine", 0.5 / 0.00028, _UTM_LEFT, _UTM_TOP, 200, 100),
                    coarse=_MATRIX.format("coarse", 2 / 0.00028, _UTM_LEFT, _UTM_TOP, 200, 100),
                    degrees=_MATRIX.format("17", degree_scale, 90, -180, 256, 256),
                ).encode()
            case ["wmts"] if (query["LAYER"], query["TILEMATRIX"]) == ("kvp", "17"):
                x, y = query["TILECOL"], query["TILEROW"]
                return _tile("EPSG:4326", -180, 90, _DEGREE_PIXEL, (256, 256), x, y)
            case ["rest", "plain", "2020", "utm", "fine", y, x]:
                return _tile(UTM, _UTM_LEFT, _UTM_TOP, 0.5, (200, 100), x, y)
        return None


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append((time.monotonic(), self.path))
        query = {name.upper(): value for name, value in parse_qsl(url.query)}
        try:
            answer = server.script.popleft()
        except IndexError:
            answer = server.always
        if not answer and query.get("TOKEN") != KEY:
            answer = 403, {}, f"<h1>No access</h1> to {self.path}: {query.get('TOKEN')}".encode()
        if not answer:
            body = server.content(url.path, query)
            answer = 200 if body else 404, {}, body or b"Not found"
        status, headers, body = answer
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
