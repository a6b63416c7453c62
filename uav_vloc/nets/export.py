"""Torch networks to the ONNX graphs that the runners take."""

import inspect
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from uav_vloc.files import replacing

OPSET = 17  # the newest that TensorRT 8.5 parses


def export_onnx(model: nn.Module, path: Path, shape: tuple[int, ...] | None = None) -> None:
    """Writes a graph from "images" (B, 3, H, W) to "cells", with B, H and W left open.

    Initializers keep the names that they have in the model's `state_dict`. With `shape`, the
    graph takes only that shape, and its batch norms are folded away.
    """
    axes = {
        "images": {0: "batch", 2: "height", 3: "width"},
        "cells": {0: "batch", 2: "rows", 3: "columns"},
    }
    # Newer torch defaults to an exporter that needs onnxscript and starts at opset 18.
    has_choice = "dynamo" in inspect.signature(torch.onnx.export).parameters
    exporter: dict[str, Any] = {"dynamo": False} if has_choice else {}
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (torch.zeros(shape or (1, 3, 128, 128), device=next(model.parameters()).device),),
            str(draft),
            input_names=["images"],
            output_names=["cells"],
            dynamic_axes=None if shape else axes,
            opset_version=OPSET,
            do_constant_folding=bool(shape),  # it renames what it folds
            **exporter,
        )
