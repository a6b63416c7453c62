"""Missions as QGroundControl and Mission Planner save them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vloc.errors import InputError
from uav_vloc.geometry.heights import Datum
from uav_vloc.maps.mission import Waypoint, read_mission

HOME = Waypoint(47.0, 8.0, 488.0, Datum.SEA_LEVEL, on_ground=True)
LINES = """QGC WPL 110
0 1 0 16 0 0 0 0 47.0 8.0 488 1
1 0 3 22 15 0 0 0 0 0 30 1
2 0 3 178 1 12 0 0 0 0 0 1
3 0 10 16 0 0 0 0 47.1 8.0 70 1
4 0 3 201 0 0 0 0 50.0 9.0 0 1
5 0 3 18 2 0 -60 0 47.1 8.1 0 1
6 0 3 177 3 -1 0 0 0 0 0 1
7 0 3 20 0 0 0 0 0 0 0 1
""".replace(" 1\n", "\t1\r\n")


def simple(command, *params, frame=3):
    return {"type": "SimpleItem", "command": command, "frame": frame, "params": list(params)}


def plan(*items):
    return json.dumps({"mission": {"plannedHomePosition": [47, 8, 488], "items": items}})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("mission") / "route"

    def read(text):
        path.write_text(text)
        return read_mission(path)

    return read


def test_waypoints_follow_loops_and_returns_and_leave_out_what_is_not_flown_to(read):
    mission = read("\ufeff" + LINES)
    loop = (Waypoint(47.1, 8.0, 70, Datum.GROUND), Waypoint(47.1, 8.1, 70, Datum.GROUND, 60))
    assert mission.route == (
        HOME,
        Waypoint(47, 8, 30, Datum.TAKEOFF),
        *loop,
        *loop,
        Waypoint(47, 8, 70, Datum.GROUND),
    )


def test_a_home_that_was_never_set_is_not_off_africa(read):
    mission = read(LINES.replace("47.0 8.0 488", "0 0 0"))
    assert mission.home is None
    assert {waypoint.lat_deg for waypoint in mission.route} == {47.1}


def test_a_plan_with_each_kind_of_pattern(read):
    legs = [simple(16, 0, 0, 0, None, 47.2, 8.2, 590, frame=0), simple(206, *[0] * 7, frame=2)]
    mission = read(
        plan(
            simple(22, 0, 0, 0, None, None, None, 20),
            {"complexItemType": "survey", "TransectStyleComplexItem": {"Items": legs}},
            {
                "complexItemType": "StructureScan",
                "EntranceAltitude": 25,
                "CameraCalc": {"DistanceToSurface": 10},
                "polygon": [[47.3, 8.3], [47.4, 8.4]],
            },
            {
                "complexItemType": "fwLandingPattern",
                "landingApproachCoordinate": [47.5, 8.5, 40],
                "landCoordinate": [47.6, 8.6, 0],
                "loiterRadius": 75,
            },
        )
    )
    assert mission.route == (
        HOME,
        Waypoint(47, 8, 20, Datum.TAKEOFF),
        Waypoint(47.2, 8.2, 590, Datum.SEA_LEVEL),
        Waypoint(47.3, 8.3, 25, Datum.TAKEOFF, 10),
        Waypoint(47.4, 8.4, 25, Datum.TAKEOFF, 10),
        Waypoint(47.3, 8.3, 25, Datum.TAKEOFF, 10),
        Waypoint(47.5, 8.5, 40, Datum.TAKEOFF, 75),
        Waypoint(47.6, 8.6, 0, Datum.TAKEOFF, on_ground=True),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon\n47,8", "is not a QGroundControl"),
        pytest.param("{" + " " * 2**26, "limit of 64 MB", id="too large"),
        (LINES[:-9], "line 9 has"),
        (plan(), "no waypoints"),
        ("{}", "no 'mission'"),
        (plan(simple(16, 0, 0, 0, 0, 147, 8, 9)), "not on the Earth"),
        (plan(simple(16, 0, 0, 0, 0, 10, 10, -9, frame=1)), "frame 1"),
        (plan({"complexItemType": "spiral"}), "'spiral'"),
    ],
)
def test_a_bad_mission_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@given(st.data(), st.sampled_from([LINES, plan(simple(17, 0, 0, 9, None, 47.1, 8, 50))]))
def test_a_damaged_mission_is_refused_or_on_the_earth(read, data, text):
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.sampled_from(["", "9", "e999", "null", '"', "[]", "-", "nan", "\n"]))
    with suppress(InputError):
        route = read(text[:start] + patch + text[start + data.draw(st.integers(0, 4)) :]).route
        assert all(abs(point.lat_deg) <= 90 and abs(point.lon_deg) <= 180 for point in route)
