"""Opening a raster with GDAL: offline, quietly, and with its faults as InputError."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError, RasterioIOError
from rasterio.io import DatasetReader

from uav_vloc.errors import InputError

ATTRIBUTION_TAG = "TIFFTAG_COPYRIGHT"
# Web services, and catalogues that do not say which files they will read.
_REFUSED_DRIVERS = frozenset(
    {"DAAS", "EEDAI", "GTI", "HTTP", "NGW", "OGCAPI", "PLMOSAIC", "PostGISRaster"}
    | {"STACIT", "STACTA", "WCS", "WMS", "WMTS"}
)
_FAULTS = (RasterioError, RasterioIOError)  # unrelated classes before rasterio 1.4
_MEMBER_TAGS = ("sourcefilename", "sourcedataset")
_GDAL_OPTIONS = {
    # Without these two, a cut-off JPEG or PNG reads as a whole one.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # or each tile's opening lists all the others
    "GDAL_CACHEMAX": 128 * 2**20,
}


@contextmanager
def opened(path: Path) -> Iterator[DatasetReader]:
    """The raster, once it and all that it refers to are known to be local files."""
    if _is_vrt(path):
        source_files(path)
    with _opened(path) as dataset:
        if not dataset.count:
            raise InputError(f"{path}: holds several rasters or none; extract the one to use")
        yield dataset


def source_files(path: Path) -> list[Path]:
    """Every file that a raster is read from: itself, its sidecars and a VRT's members."""
    rasters, files = [path], {path.resolve(): None}
    for raster in rasters:
        for member in _members(raster):
            if member.resolve() not in files:
                files[member.resolve()] = None
                rasters.append(member)
    for raster in reversed(rasters):
        with _opened(raster) as dataset:
            names = filter(None, [*dataset.files, prj_file(raster)])
        files |= {Path(name).resolve(): None for name in names}
    return list(files)


def attribution_of(dataset: DatasetReader) -> str:
    """The credit in a GeoTIFF's tags or an MBTiles' metadata, as one line."""
    tags = dataset.tags()
    return " ".join((tags.get(ATTRIBUTION_TAG) or tags.get("attribution", "")).split())


def prj_file(raster: Path) -> Path | None:
    """The coordinate system that goes with a world file. GDAL does not look for it."""
    return next(filter(Path.is_file, map(raster.with_suffix, (".prj", ".PRJ"))), None)


def _is_vrt(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"<VRTDataset" in file.read(1024)


def _members(path: Path) -> Iterator[Path]:
    """Read from the XML, because GDAL would fetch a warped VRT's source before naming it."""
    if not _is_vrt(path):
        return
    try:
        root = ElementTree.fromstring(path.read_text("utf-8-sig", "replace").lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: is cut off or damaged: {error}") from error
    for element in root.iter():
        if element.tag.lower() in _MEMBER_TAGS:
            name = (element.text or "").strip()
            relative = ("relativetovrt", "1") in ((k.lower(), v) for k, v in element.items())
            member = path.resolve().parent / name if relative else Path(name)
            if not member.is_file():
                raise InputError(f"{path}: refers to {name}, which is not a file on this machine")
            yield member


@contextmanager
def _opened(path: Path) -> Iterator[DatasetReader]:
    if not path.is_file():
        cause = "is not a file; name the rasters themselves" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}")
    with rasterio.Env(**_GDAL_OPTIONS) as gdal, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        drivers = [name for name in gdal.drivers() if name not in _REFUSED_DRIVERS]
        try:
            dataset = DatasetReader(path.absolute(), driver=drivers)
        except (*_FAULTS, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as a local raster: {_why(error)}") from error
        try:
            with dataset:
                yield dataset
        except _FAULTS as error:
            raise InputError(f"{path}: is cut off or damaged: {_why(error)}") from error


def _why(error: BaseException) -> str:
    return _why(error.__cause__) if error.__cause__ else " ".join(str(error).split())
