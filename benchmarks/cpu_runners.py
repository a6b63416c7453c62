"""Times torch, ONNX Runtime and OpenVINO on one thread, and prints docs/runners.md's tables.

pip install onnxruntime
python benchmarks/cpu_runners.py IMAGE
"""

import os
import time
from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from uav_vloc.nets.contrast import normalise_contrast
from uav_vloc.nets.cpu import CpuRunner
from uav_vloc.nets.vgg import Descriptor
from uav_vloc.nets.weights import descriptor_graph
from uav_vloc.settings import Settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import

import onnxruntime

Run = Callable[[NDArray], NDArray]
SIDE_PX = 512


def shapes(round_: int) -> dict[str, tuple[int, int, int]]:
    """A view, a view of a size not seen before, a search over headings and a map's window."""
    step_px = 4 * (round_ + 1)
    return {
        "132 px": (1, 132, 132),
        "new size": (1, 132 - step_px, 132 + step_px),
        "12 x 132 px": (12, 132, 132),
        f"{SIDE_PX} px": (1, SIDE_PX, SIDE_PX),
    }


def with_torch(graph: Path, features: str, dtype: torch.dtype) -> Run:
    model = Descriptor(imagenet=features == "vgg16")
    weights = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(graph).graph.initializer}
    model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    model.eval().to(dtype=dtype, memory_format=torch.channels_last)

    @torch.inference_mode()
    def run(images: NDArray) -> NDArray:
        inputs = torch.from_numpy(images).to(dtype=dtype, memory_format=torch.channels_last)
        return model(inputs).float().numpy()

    return run


def with_onnx_runtime(graph: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images})[0]


def compare(features: str, image: NDArray, rounds: int) -> None:
    graph = descriptor_graph(Settings(features=features))
    tuned = CpuRunner(graph, 1)
    runs = {
        "torch, f32": with_torch(graph, features, torch.float32),
        "torch, bf16": with_torch(graph, features, torch.bfloat16),
        "ONNX Runtime, f32": with_onnx_runtime(graph),
        "OpenVINO, f32": CpuRunner(graph, 1, exact=True),
        f"**OpenVINO, {tuned.name.split(', ')[1]}**": tuned,
    }
    times_ms: dict[str, dict[str, list[float]]] = {name: {} for name in runs}
    for round_ in range(rounds):  # interleaved, so that a busy moment costs all alike
        for case, (batch, height, width) in shapes(round_).items():
            images = np.repeat(image[:, :, :height, :width], batch, axis=0)
            for name, run in runs.items():
                if case != "new size":
                    run(images)
                start_s = time.process_time()
                np.ascontiguousarray(run(images).transpose(0, 2, 3, 1))  # as the matcher wants it
                times_ms[name].setdefault(case, []).append(1e3 * (time.process_time() - start_s))

    expected = runs["torch, f32"](image)
    print(f"\n| {features} | {' | '.join(shapes(0))} | Error | Worst cell |\n" + "|---" * 7 + "|")
    for name, run in runs.items():
        errors = np.linalg.norm(run(image) - expected, axis=1)
        share = np.linalg.norm(errors) / np.linalg.norm(expected)
        medians = " | ".join(f"{np.median(each):.1f}" for each in times_ms[name].values())
        print(f"| {name} | {medians} | {share:.1%} | {errors.max():.3f} |")


@click.command(help="IMAGE is any aerial picture.")
@click.argument("image", type=click.Path(exists=True, dir_okay=False))
@click.option("--rounds", default=7, type=click.IntRange(1, 15))
@click.option("--features", multiple=True, default=("thin", "vgg16"))
def main(image: str, rounds: int, features: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    bgr = cv2.imread(image)
    if bgr is None:
        raise click.BadParameter("is not a picture", param_hint="IMAGE")
    bgr = cv2.resize(bgr, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
    for each in features:
        compare(each, normalise_contrast(bgr, np.ones(bgr.shape[:2], bool))[None], rounds)


if __name__ == "__main__":
    main()
