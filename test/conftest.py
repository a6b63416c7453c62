import os
from pathlib import Path

import pytest
from hypothesis import settings

from uav_vloc.recordings.demo import demo_flight

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests leave the user's cache alone, unless UAV_VLOC_CACHE names one for them."""
    os.environ.setdefault("UAV_VLOC_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def data():
    """The folder of real imagery (docs/development.md)."""
    folder = os.environ.get("UAV_VLOC_DATA")
    if not folder:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("UAV_VLOC_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def flight(tmp_path_factory):
    """The demo's first 12 frames as a flight folder, with map.tif inside."""
    folder = tmp_path_factory.mktemp("flight")
    demo_flight(folder, 12)
    return folder
