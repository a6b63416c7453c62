"""The Python interface, by the examples of docs/python.md."""

import ast
import inspect
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import rasterio
from cli_support import rows
from field_support import ground

import uav_vloc
from uav_vloc.api.vehicle import Vehicle
from uav_vloc.cli.main import cli
from uav_vloc.recordings.flight import write_flight
from uav_vloc.recordings.open import open_recording
from uav_vloc.report.score import with_truth

MANUAL = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")


def test_the_examples_run(flight, tmp_path, monkeypatch, capsys):
    folder = tmp_path / "demo/flight"
    write_flight(folder, list(with_truth(open_recording(flight, uav_vloc.Settings())))[:3])
    (folder / "map.tif").symlink_to(flight / "map.tif")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL):
        exec(example, names)
    assert (names["score"].fixes, names["counts"]["with coordinates"]) == (3, 3)
    assert names["score"].rmse_m < 3
    last = rows(tmp_path / "target.csv")[-1]
    assert names["point"].lat_deg == pytest.approx(float(last["lat_deg"]), abs=1e-5)
    assert '"kind": "tracker"' in (tmp_path / "report.html").read_text("utf-8")
    assert (names["findings"][0].subject, names["findings"][0].level) == ("resolution", "fail")
    assert "missing.mp4" in capsys.readouterr().out
    assert len(rows(tmp_path / "track.csv")) == 3  # the failed run left it alone


@pytest.mark.parametrize(
    ("command", "function"),
    [
        *((name, name) for name in ("calibrate", "check", "demo", "locate", "match", "prepare")),
        ("info", "describe"),
        ("map fetch", "fetch_map"),
        ("report", "write_report"),
        ("sim world", "write_world"),
        ("survey", "survey_photos"),
        ("track", "follow"),
    ],
)
def test_a_command_and_its_function_have_the_same_defaults(command, function):
    found = cli
    for word in command.split():
        found = found.commands[word]
    typed = found.make_context(command, [], resilient_parsing=True).params
    for name, taken in inspect.signature(getattr(uav_vloc, function)).parameters.items():
        if name in typed and taken.default is not taken.empty:
            assert str(typed[name]) == str(taken.default), name


def test_named_settings_override_a_vehicles_file_and_the_rest_stay(tmp_path):
    config = tmp_path / "vehicle.yaml"
    config.write_text("/**: {ros__parameters: {tilt_deg: 20, threads: 3, autopilot: px4}}")
    vehicle = Vehicle(config, uav_vloc.Settings(threads=0))
    assert (vehicle.settings.tilt_deg, vehicle.localizer.autopilot) == (20, "px4")
    assert vehicle.changes == {"threads": 0}
    assert Vehicle(Path(__file__).parents[1] / "config/localizer.yaml", None).changes == {}


def test_a_raster_and_its_map_are_described_with_their_credit(tmp_path):
    raster, built = tmp_path / "site.tif", tmp_path / "site.map"
    replace(ground(0), bgr=ground(0).bgr[:128, :128]).write(raster)
    assert not [line for line in uav_vloc.describe(raster) if "attribution" in line]
    with rasterio.open(raster, "r+") as file:
        file.update_tags(TIFFTAG_COPYRIGHT="© Example Survey")
    uav_vloc.build_map(raster, built)
    for path in (raster, built):
        assert uav_vloc.describe(path)[-1] == "attribution: © Example Survey"


@pytest.mark.parametrize(
    ("options", "why"),
    [({"features": "orb"}, "is not one of rootsift"), ({"side_px": 10**6}, "200 to 3,200, not")],
)
def test_a_survey_checks_its_options(options, why, tmp_path):
    with pytest.raises(uav_vloc.InputError, match=why):
        uav_vloc.survey_photos(tmp_path, tmp_path / "out", **options)


def test_every_name_is_typed_and_documented():
    stub = ast.parse(Path(uav_vloc.__file__).with_suffix(".pyi").read_text())
    typed = {
        name.asname: line.module
        for line in stub.body
        if isinstance(line, ast.ImportFrom)
        for name in line.names
    }
    assert typed == {name: getattr(uav_vloc, name).__module__ for name in uav_vloc.__all__}
    assert [name for name in typed if f"`{name}`" not in MANUAL] == []
    assert not hasattr(uav_vloc, "nothing")


def test_importing_the_package_imports_no_library():
    code = "import sys, uav_vloc; sys.exit('numpy' in sys.modules or 'pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
