"""The Python interface, by the examples of docs/python.md."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import rows

import uav_vloc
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
    assert "missing.mp4" in capsys.readouterr().out
    assert len(rows(tmp_path / "track.csv")) == 3  # the failed run left it alone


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
