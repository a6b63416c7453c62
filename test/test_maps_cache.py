"""The map file, and the cache that holds one for each raster."""

import json
import os
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import map_forms
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from map_forms import FORMS, ground, pooling, write

from uav_vloc.errors import InputError
from uav_vloc.maps import checked, mapfile
from uav_vloc.maps.build import build_map
from uav_vloc.maps.cache import open_map
from uav_vloc.maps.mapfile import read_map
from uav_vloc.nets.extractor import Extractor


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("UAV_VLOC_CACHE", str(folder))
    return folder


@pytest.fixture
def raster(tmp_path):
    return write(tmp_path / "map.tif", ground()[:, :96, :96])


@pytest.fixture(scope="module")
def map_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build_map([write(folder / "map.tif", ground()[:, :96, :96])], folder / "site.map", pooling())
    return folder / "site.map"


def as_version(content, version):
    return content[:8] + struct.pack("<I", version) + content[12:]


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_stays_readable(tmp_path, version):
    """Written from docs/maps.md alone. A change that fails here needs a new format version."""
    random = np.random.default_rng(0)
    bgra = [random.integers(0, 256, (*shape, 4), np.uint8) for shape in ((48, 64), (36, 48))]
    cells = [random.normal(size=(*shape, 5)).astype("<f2") for shape in ((12, 16), (9, 12))]
    heights = random.normal(size=(3, 7)).astype("<f4")

    def plane(pixel_m, array):
        pixels = {"west_m": -16.0, "north_m": 12.0, "pixel_m": pixel_m}
        return {"pixels": pixels, "shape": array.shape[:2]}

    header = {
        "grid": {"origin_lat_deg": 47.5, "origin_lon_deg": 19.25},
        "weights_identity": "abc",
        "channels": 5,
        "levels": [plane(0.5, bgra[0]), plane(0.5 * 2**0.5, bgra[1])],
        "terrain": plane(30, heights),
    }
    text, body = json.dumps(header).encode(), b""
    whole = [np.pad(each, ((0, 12 - len(each)), (0, 0), (0, 0))).astype(float) for each in cells]
    coarse = [each.reshape(3, 4, -1, 4, 5).mean((1, 3)).astype("<f2") for each in whole]
    arrays = (*bgra, *cells, heights, *(coarse if version > 1 else ()))
    for part in (text, *(array.tobytes() for array in arrays)):
        body += part
        body += bytes(-(28 + len(body)) % 4096)
    prefix = b"UAVVLMAP" + struct.pack(
        "<IIQI", version, len(text), 28 + len(body), zlib.crc32(body)
    )
    (tmp_path / "old.map").write_bytes(prefix + body)

    built = read_map(tmp_path / "old.map")
    assert built.grid.to_lat_lon_deg(0, 0) == pytest.approx((47.5, 19.25))
    assert built.weights_identity == "abc"
    assert built.levels[0].pixels.to_east_north_m((0, 1)) == pytest.approx((-15.75, 11.25))
    for level, imagery, descriptors, means in zip(built.levels, bgra, cells, coarse, strict=True):
        assert level.coarse == pytest.approx(means, abs=1e-3)
        assert np.array_equal(level.bgra, imagery)
        assert np.array_equal(level.descriptors, descriptors)
    assert built.terrain.elevation_amsl_m((59, -33)) == heights[1, 2]


def test_a_built_map_is_mapped_read_only_and_needs_no_cache(map_file, cache):
    extractor = pooling()
    level = open_map(map_file, extractor).levels[0]
    for array in (level.bgra, level.descriptors):
        assert isinstance(array.base, np.memmap)
        assert not array.flags.writeable
    assert not extractor.runner.calls
    assert not list(cache.iterdir())


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_map_cut_or_changed_anywhere_is_refused(map_file, share, cut):
    content, copy = map_file.read_bytes(), map_file.with_name("copy.map")
    at = int(len(content) ** share) - 1  # dense in the prefix and the header
    copy.write_bytes(content[:at] if cut else flipped(content, at))
    with pytest.raises(InputError, match=r"copy\.map: "):
        open_map(copy, pooling())


@pytest.fixture
def large(raster, monkeypatch):
    """A map with terrain that counts as large, and has been opened once."""
    monkeypatch.setattr(checked, "LARGE_BYTES", 0)
    dem = write(raster.with_name("dem.tif"), np.full((1, 96, 96), 321, np.float32))
    build_map([raster], path := raster.with_name("large.map"), pooling(), dem)
    open_map(path, pooling())
    return path


def test_a_large_map_is_read_through_once(large, monkeypatch):
    open_map(large, pooling(-1))
    monkeypatch.delattr(mapfile, "_crc")
    for sign in (1, -1):
        assert open_map(large, pooling(sign)).terrain.range_amsl_m == (321, 321)


def test_a_large_map_that_is_written_to_is_checked_again(large):
    stat = large.stat()
    while large.stat().st_ctime_ns == stat.st_ctime_ns:  # the file system's clock is coarse
        os.utime(large, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    large.write_bytes(flipped(large.read_bytes(), 20_000))
    os.utime(large, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(InputError, match="damaged"):
        open_map(large, pooling())


@pytest.mark.parametrize("part", ["header", "terrain", "imagery"])
def test_a_failing_disk_does_not_move_a_large_map(large, part, monkeypatch):
    """Such damage leaves the file's times as they were."""
    content, stat = large.read_bytes(), large.stat()
    at = {
        "header": content.index(b"origin_lat_deg") + 19,
        "terrain": content.rindex(np.float32([321] * 8).tobytes()),
        "imagery": 20_000,
    }[part]
    large.write_bytes(flipped(content, at))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="damaged"):
        patch.setattr(checked, "os", mock.Mock(wraps=os, fstat=lambda _: stat))
        if part == "imagery":
            with pytest.raises(InputError, match="damaged"):
                read_map(large)  # as `uav-vloc info` does
        open_map(large, pooling())


def test_a_large_map_opens_with_no_cache_to_write_in(large, monkeypatch):
    monkeypatch.setenv("UAV_VLOC_CACHE", str(large / "cache"))
    assert open_map(large, pooling()).terrain


def test_a_map_of_another_format_is_refused(map_file, tmp_path):
    (tmp_path / "new.map").write_bytes(as_version(map_file.read_bytes(), 3))
    with pytest.raises(InputError, match="has map format 3, and this uav_vloc reads 1 to 2"):
        open_map(tmp_path / "new.map", pooling())


def test_a_map_of_other_weights_gets_new_descriptors_once(map_file, caplog):
    content, stored = map_file.read_bytes(), read_map(map_file)
    built = open_map(map_file, pooling(-1))
    assert "built with other weights" in caplog.text
    assert built.weights_identity == "pooling -1"
    assert np.array_equal(built.levels[0].bgra, stored.levels[0].bgra)
    assert np.array_equal(built.levels[0].descriptors, -stored.levels[0].descriptors)
    assert map_file.read_bytes() == content
    again = pooling(-1)
    open_map(map_file, again)
    assert not again.runner.calls


def test_a_raster_is_built_once_and_nothing_is_put_beside_it(raster):
    first, second = pooling(), pooling()
    open_map(raster, first)
    os.utime(raster)
    open_map(raster, second)
    assert first.runner.calls and not second.runner.calls
    assert list(raster.parent.iterdir()) == [raster]


def test_two_that_open_a_raster_at_once_build_it_once(raster):
    extractors = [pooling(), pooling()]
    with ThreadPoolExecutor() as pool:
        maps = list(pool.map(open_map, [raster] * 2, extractors))
    assert sorted(bool(extractor.runner.calls) for extractor in extractors) == [False, True]
    assert np.array_equal(maps[0].levels[0].descriptors, maps[1].levels[0].descriptors)


def test_other_weights_never_get_the_cached_descriptors(raster):
    before, after = (open_map(raster, pooling(sign)).levels[0].descriptors for sign in (1, -1))
    assert before.any()
    assert np.array_equal(after, -before)


def test_a_raster_replaced_with_the_same_size_and_time_is_built_again(raster, cache):
    before, stat = open_map(raster, pooling()), raster.stat()
    write(raster, 255 - ground()[:, :96, :96])
    os.utime(raster, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert raster.stat().st_size == stat.st_size
    after = open_map(raster, pooling())
    total = before.levels[0].bgra[40:60, 40:60, :3].astype(int)
    assert np.abs(total + after.levels[0].bgra[40:60, 40:60, :3] - 255).max() <= 1
    assert len(list(cache.rglob("*.map"))) == 1


@pytest.mark.parametrize(
    ("form", "sidecar", "old", "new"),
    [
        ("png with world file", "map.pgw", "255000.25", "256000.25"),
        ("jpeg with world file", "MAP.JGW", "255000.25", "256000.25"),
        ("png with world file", "map.prj", "500000.0", "499000.0"),
        ("png with aux.xml", "map.png.aux.xml", "2.5500000", "2.5600000"),
    ],
)
def test_a_changed_sidecar_moves_the_map(form, sidecar, old, new, tmp_path):
    (path,) = FORMS[form](tmp_path)
    before = open_map(path, pooling()).grid
    (tmp_path / sidecar).write_text((tmp_path / sidecar).read_text().replace(old, new))
    after = open_map(path, pooling()).grid
    east_m, _ = before.to_east_north_m(after.origin_lat_deg, after.origin_lon_deg)
    assert east_m == pytest.approx(1000, abs=10)


def test_a_new_mask_file_makes_holes(raster):
    open_map(raster, pooling())
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(raster, "r+") as out:
        out.write_mask(np.tri(96, dtype=bool))
    assert open_map(raster, pooling()).levels[0].bgra[20, 70, 3] == 0


def test_a_changed_or_lost_member_of_a_vrt_shows(tmp_path):
    (mosaic,) = map_forms.mosaic(tmp_path)
    open_map(mosaic, pooling())
    write(tmp_path / "tile_0_0.tif", np.full((3, 170, 170), 99, np.uint8))
    assert open_map(mosaic, pooling()).levels[0].bgra[80, 80].tolist() == [99, 99, 99, 255]
    (tmp_path / "tile_0_0.tif").unlink()
    with pytest.raises(InputError, match=r"tile_0_0\.tif"):
        open_map(mosaic, pooling())


@pytest.mark.parametrize(
    "spoil",
    [lambda c: b"", lambda c: c[:-4096], lambda c: flipped(c, 20_000), lambda c: as_version(c, 0)],
    ids=["empty", "cut off", "damaged", "other version"],
)
def test_a_spoilt_cache_is_built_again(spoil, raster, cache):
    open_map(raster, pooling())
    (entry,) = cache.rglob("*.map")
    content = entry.read_bytes()
    entry.write_bytes(spoil(content))
    open_map(raster, pooling())
    assert entry.read_bytes() == content


def test_the_cache_of_a_deleted_raster_goes(raster, cache):
    kept, gone = (shutil.copy(raster, raster.with_name(name)) for name in ("kept.tif", "gone.tif"))
    for path in (kept, gone):
        open_map(path, pooling())
    gone.unlink()
    open_map(raster, pooling())
    assert {link.resolve() for link in cache.rglob("source")} == {kept, raster}
    assert len(list(cache.rglob("*.map"))) == 2


def test_an_interrupted_build_leaves_the_earlier_map_and_no_draft(raster, map_file, cache):
    out = shutil.copy(map_file, raster.with_name("site.map"))

    def interrupted(images):
        if images.shape[-1] > 32:
            assert out.read_bytes() == map_file.read_bytes()
            raise KeyboardInterrupt
        return pooling().runner(images)

    with pytest.raises(KeyboardInterrupt):
        build_map([raster], out, Extractor(interrupted, "other"))
    with pytest.raises(KeyboardInterrupt):
        open_map(raster, Extractor(interrupted, "other"))
    assert out.read_bytes() == map_file.read_bytes()
    assert set(raster.parent.iterdir()) == {raster, out}
    assert not list(cache.rglob("*.map"))


def test_a_map_in_use_is_unchanged_by_building_over_it(raster):
    out = raster.with_name("site.map")
    build_map([raster], out, pooling())
    in_use = read_map(out).levels[0].descriptors
    build_map([raster], out, pooling(-1))
    assert np.array_equal(read_map(out).levels[0].descriptors, -in_use)
    assert in_use.any()
