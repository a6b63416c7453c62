"""A build that is killed or fills the disk loses nothing, and goes on."""

import errno
import itertools
import os
import shutil
import threading

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from map_forms import ground, pooling, write

from uav_vloc.errors import InputError
from uav_vloc.maps import describe, work
from uav_vloc.maps.build import build_map
from uav_vloc.maps.cache import open_map
from uav_vloc.maps.disk import DiskArray
from uav_vloc.maps.draft import unfinished_folder
from uav_vloc.maps.mapfile import read_map
from uav_vloc.nets.extractor import Extractor

EARLIER = b"an earlier map"


@pytest.fixture(autouse=True)
def many_small_steps(monkeypatch):
    monkeypatch.setattr(work, "SAVE_INTERVAL_S", 0)
    monkeypatch.setattr(describe, "WINDOW_PX", 128)
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def raster(tmp_path):
    return write(tmp_path / "map.tif", ground()[:, :64, :144])


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/site.map").write_bytes(EARLIER)
    return tmp_path / "out/site.map"


@pytest.fixture
def whole(raster):
    """The map of an unbroken build, and the network's runs for it."""
    extractor = pooling()
    build_map([raster], raster.with_suffix(".map"), extractor, threads=4)
    return raster.with_suffix(".map").read_bytes(), extractor.runner.calls


def stopping(at_call):
    extractor = pooling()

    def runner(images):
        if extractor.runner.calls >= at_call:
            raise KeyboardInterrupt
        return extractor.runner(images)

    return Extractor(runner, extractor.identity)


def test_a_kill_at_any_write_leaves_a_whole_map_and_a_way_on(raster, out, whole, monkeypatch):
    """What a kill leaves is what is on the disk at that moment, so one build gives every case."""
    states, one_at_a_time = [], threading.Lock()

    def watched(change):
        def changing(*arguments):
            with one_at_a_time:
                states.append(shutil.copytree(out.parent, raster.with_name(f"{len(states)}")))
                return change(*arguments)

        return changing

    with monkeypatch.context() as patch:
        patch.setattr(DiskArray, "write", watched(DiskArray.write))
        patch.setattr(type(out), "replace", watched(type(out).replace))
        build_map([raster], out, pooling(), threads=2)
    assert len(states) > 12
    calls = []
    for state in states:
        assert (state / out.name).read_bytes() == EARLIER
        build_map([raster], state / out.name, extractor := pooling())
        assert (state / out.name).read_bytes() == whole[0]
        assert list(state.iterdir()) == [state / out.name]
        calls.append(extractor.runner.calls)
    assert calls[0] == whole[1] > calls[-1] == 3  # those that measure the network


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.99])
def test_a_full_disk_gives_one_line_and_a_way_on(share, raster, out, whole, monkeypatch):
    pwrite, written = os.pwrite, []

    def filling(room_bytes, descriptor, data, offset):
        if (left := room_bytes - sum(written)) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(pwrite(descriptor, data[:left], offset))
        return written[-1]

    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", lambda *arguments: filling(10**9, *arguments))
        build_map([raster], out.with_name("other.map"), pooling(), threads=1)
        room_bytes = int(share * sum(written))
        written.clear()
        patch.setattr(os, "pwrite", lambda *arguments: filling(room_bytes, *arguments))
        with pytest.raises(InputError, match=r"site\.map: No space left on device; make room"):
            build_map([raster], out, pooling(), threads=1)
    assert out.read_bytes() == EARLIER
    build_map([raster], out, pooling())
    assert out.read_bytes() == whole[0]


def test_a_changed_raster_starts_the_build_again(raster, out):
    with pytest.raises(KeyboardInterrupt):
        build_map([raster], out, stopping(4), threads=1)
    assert unfinished_folder(out).exists()
    stat = raster.stat()
    write(raster, np.full((3, 64, 144), 99, np.uint8))
    os.utime(raster, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    build_map([raster], out, pooling())
    assert set(np.unique(read_map(out).levels[0].bgra[..., :3])) == {0, 99}


def test_a_build_in_the_cache_goes_on_too(raster, whole, monkeypatch, caplog):
    monkeypatch.setenv("UAV_VLOC_CACHE", str(raster.with_name("cache")))
    with pytest.raises(KeyboardInterrupt):
        open_map(raster, stopping(whole[1] - 1))
    open_map(raster, pooling())
    assert "going on with an interrupted build" in caplog.text
    (entry,) = raster.with_name("cache").rglob("*.map")
    assert entry.read_bytes() == whole[0]


def test_two_builds_of_one_map_do_not_mix(raster, out):
    unfinished_folder(out).mkdir()
    held = FileLock(unfinished_folder(out) / "lock")
    with held, pytest.raises(InputError, match="another process is building it"):
        build_map([raster], out, pooling())


@given(st.lists(st.integers(0, 7), min_size=4, max_size=4), st.sampled_from([(), (3,)]))
def test_an_array_on_disk_acts_as_one_in_memory(tmp_path_factory, edges, channels):
    part = slice(*sorted(edges[:2])), slice(*sorted(edges[2:]))
    truth = np.zeros((7, 7, *channels), "<f2")
    truth[part] = np.arange(truth[part].size).reshape(truth[part].shape) + 1
    with (tmp_path_factory.getbasetemp() / "array").open("w+b") as file:
        array = DiskArray(file, 4096, truth.shape, "<f2")
        file.truncate(array.end)
        array.write(part[0].start, part[1].start, truth[part])
        assert np.array_equal(array.mapped(), truth)
        for window in itertools.product((part[0], slice(2, 99)), (part[1], slice(None))):
            assert np.array_equal(array.read(*window), truth[window])
