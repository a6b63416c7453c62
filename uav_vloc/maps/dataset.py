"""Opening a raster with GDAL: offline, quietly, and with its faults as InputError."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from uav_vloc.errors import InputError

# Web services, and catalogues that do not say which files they will read.
_REFUSED_DRIVERS = frozenset(
    {"DAAS", "EEDAI", "GTI", "HTTP", "NGW", "OGCAPI", "PLMOSAIC", "PostGISRaster"}
    | {"STACIT", "STACTA", "WCS", "WMS", "WMTS"}
)
_GDAL_OPTIONS = {
    # A warped VRT opens its source before it can be asked what that is.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://",
    "GDAL_HTTPS_PROXY": "offline://",
    # Without these two, a cut-off JPEG or PNG reads as a whole one.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # or each tile's opening lists all the others
    "GDAL_CACHEMAX": 128 * 2**20,
}


@contextmanager
def opened(path: Path) -> Iterator[DatasetReader]:
    """The raster, once it and all that it refers to are known to be local files."""
    with _opened(path) as dataset:
        if dataset.driver == "VRT":
            source_files(path)
        if not dataset.count:
            raise InputError(f"{path}: holds several rasters or none; extract the one to use")
        yield dataset


def source_files(path: Path) -> list[Path]:
    """Every file that a raster is read from: itself, its sidecars and a VRT's members."""
    found = dict.fromkeys([path.resolve()])
    pending = [path]
    while pending:
        raster = pending.pop()
        with _opened(raster) as dataset:
            names, is_vrt = dataset.files, dataset.driver == "VRT"
        if prj := prj_file(raster):
            found[prj.resolve()] = None
        for name in names:
            file = Path(name)
            if not file.is_file():
                raise InputError(f"{path}: refers to {name}, which is not a file on this machine")
            if is_vrt and file.resolve() not in found and not name.endswith(".aux.xml"):
                pending.append(file)
            found[file.resolve()] = None
    return list(found)


def prj_file(raster: Path) -> Path | None:
    """The coordinate system that goes with a world file. GDAL does not look for it."""
    return next(filter(Path.is_file, map(raster.with_suffix, (".prj", ".PRJ"))), None)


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
        except (RasterioError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as a local raster: {_why(error)}") from error
        try:
            with dataset:
                yield dataset
        except RasterioError as error:
            raise InputError(f"{path}: is cut off or damaged: {_why(error)}") from error


def _why(error: BaseException) -> str:
    return _why(error.__cause__) if error.__cause__ else " ".join(str(error).split())
