"""Whether this computer runs the networks as torch does, can take ROS's images, and is fast."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.errors import InputError
from uav_vloc.field.finding import Finding, Level
from uav_vloc.field.latency import judge_latency, pose_times_ms
from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.extractor import Extractor
from uav_vloc.nets.runner import INT8_NOTE, Runner, open_runner
from uav_vloc.nets.siamese_files import read_weights
from uav_vloc.nets.tracker_graphs import tracker_graphs, weights_path
from uav_vloc.nets.vgg import Descriptor
from uav_vloc.nets.weights import descriptor_graph
from uav_vloc.settings import Settings
from uav_vloc.sim.world import draw_world

_MOST_ERROR = 0.03  # of the cells' RMS length; 16-bit arithmetic gives a third of that
_MOST_INT8_ERROR = 0.15  # rounding gives about half of that
_JETSON = Path("/etc/nv_tegra_release")
_PREPARE = "run `uav-vloc prepare` while there is a network, or see docs/runners.md"
_CONVERT = """
import numpy
from cv_bridge.boost.cv_bridge_boost import cvtColor2
assert cvtColor2(numpy.uint8([[[1, 2, 3]]]), "rgb8", "bgr8").tolist() == [[[3, 2, 1]]]
"""


def check_computer(
    settings: Settings, link: AutopilotSettings, tracker_network: str, size_px: tuple[int, int]
) -> Iterator[Finding]:
    locates = True
    for finding in _networks(settings, tracker_network):
        locates &= (finding.subject, finding.level) != ("descriptor", Level.FAIL)
        yield finding
    yield check_cv_bridge()
    if locates:
        times_ms = pose_times_ms(settings, size_px)
        yield judge_latency(times_ms, size_px, settings.camera_delay_s, link)


def _networks(settings: Settings, tracker_network: str) -> Iterator[Finding]:
    """Opening them fetches and builds what is missing, just as a node's start would."""
    try:
        runner = Extractor.open(settings).runner
    except InputError as error:
        yield Finding(Level.FAIL, "descriptor", str(error), _PREPARE)
    else:
        yield _runner(runner.name, settings)
        yield _descriptor(runner, settings)
    try:
        embed, _ = (open_runner(g, settings) for g in tracker_graphs(tracker_network, settings))
        model = read_weights(weights_path(tracker_network), settings)
    except InputError as error:
        yield Finding(Level.FAIL, "tracker", str(error), _PREPARE)
    else:
        crop = draw_world(model.layout.search_px, seed=0, year=0).transpose(2, 0, 1)
        yield agreement("tracker", embed, model.embed, crop)


def agreement(subject: str, runner: Runner, model: Callable, image: NDArray) -> Finding:
    images = np.ascontiguousarray(image[None], np.float32)
    with torch.no_grad():
        expected = model(torch.from_numpy(images)).numpy()
    error = np.linalg.norm(runner(images) - expected) / np.linalg.norm(expected)
    found = f"its weights are here, and its output is {error:.1%} from torch's"
    if error < (_MOST_INT8_ERROR if INT8_NOTE in runner.name else _MOST_ERROR):
        return Finding(Level.OK, subject, found)
    remedy = "delete the cache's engines and check again; if it stays, set runner: cpu"
    return Finding(Level.FAIL, subject, found, remedy)


def check_cv_bridge() -> Finding:
    numpy = f"NumPy {np.__version__}"
    if find_spec("cv_bridge") is None:
        remedy = "the nodes need it: source ROS's setup.bash and check again"
        return Finding(Level.WARN, "cv_bridge", "is not installed here", remedy)
    # Built for another NumPy, it takes its whole process down.
    done = subprocess.run([sys.executable, "-c", _CONVERT], capture_output=True, text=True)
    if done.returncode == 0:
        return Finding(Level.OK, "cv_bridge", f"converts an image with {numpy}")
    cause = done.stderr.strip().rpartition("\n")[2] or f"it ends with status {done.returncode}"
    remedy = "install the NumPy that ROS was built with: pip install 'numpy<2'"
    return Finding(Level.FAIL, "cv_bridge", f"fails with {numpy}: {cause}", remedy)


def _runner(name: str, settings: Settings) -> Finding:
    unused_gpu = "TensorRT" in name or _JETSON.exists()
    if settings.runner == "auto" and name.startswith("cpu") and unused_gpu:
        return Finding(Level.WARN, "runner", name, "install TensorRT and pycuda (docs/runners.md)")
    return Finding(Level.OK, "runner", name)


def _descriptor(runner: Runner, settings: Settings) -> Finding:
    graph = descriptor_graph(settings)
    model = Descriptor(imagenet=settings.features == "vgg16").eval()
    weights = {
        each.name: torch.tensor(onnx.numpy_helper.to_array(each))
        for each in onnx.load(graph).graph.initializer
    }
    try:
        model.load_state_dict({name: weights[name] for name in model.state_dict()})
    except (KeyError, RuntimeError):
        found = f"{graph} has layers of its own, so torch cannot check it"
        return Finding(Level.WARN, "descriptor", found, "try it on a recording")
    bgr = draw_world(128, seed=0, year=0)
    return agreement("descriptor", runner, model, normalise_contrast(bgr, bgr.any(-1)))
