"""Attention-SiamRPN+ on whichever runner was chosen: crops to cells, and cells to boxes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from uav_vloc.nets.anchors import FILTER_CHANNELS, LAYOUTS, RATIOS, STRIDE_PX, Layout
from uav_vloc.nets.runner import Runner, open_runner
from uav_vloc.nets.tracker_graphs import backbone_of, tracker_graphs, weights_path
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import crop


@dataclass(frozen=True)
class View:
    """The network's cells for one crop of a frame."""

    centre_px: NDArray
    step_px: float  # the frame's pixels to one of the crop's
    grid_px: NDArray  # (h, w, 2): where each cell is in the frame
    for_heads: NDArray  # (2 C, h, w)
    for_filter: NDArray  # (h, w, F)

    @property
    def cell_px(self) -> float:
        return STRIDE_PX * self.step_px

    def sample(self, cells: NDArray, lines_px: NDArray) -> NDArray:
        """Interpolates (C, h, w) to (C, n, n). `lines_px` (n, 2) has columns' x and rows' y."""
        numbers = np.arange(len(self.grid_px))
        lines = np.clip((lines_px - self.grid_px[0, 0]) / self.cell_px, 0, numbers[-1])
        across, down = np.maximum(0, 1 - np.abs(lines.T[..., None] - numbers), dtype=np.float32)
        return down @ np.ascontiguousarray(cells) @ across.T

    def offsets_cells(self, point_px: NDArray) -> NDArray:
        """(h, w): how far each cell is from a point of the frame."""
        return np.linalg.norm(self.grid_px - point_px, axis=-1) / self.cell_px


@dataclass(frozen=True)
class Proposals:
    """One for each of A anchors at each cell, in the frame's pixels."""

    chances: NDArray  # (A, h, w)
    centres_px: NDArray  # (A, h, w, 2)
    sizes_px: NDArray  # (A, h, w, 2)


@dataclass(frozen=True)
class Network:
    layout: Layout
    embed: Runner
    heads: Runner

    @classmethod
    def open(cls, name: str, settings: Settings) -> "Network":
        """`name` is light, or a file from `uav-vloc train tracker`."""
        layout = LAYOUTS[backbone_of(weights_path(name))]
        return cls(
            layout, *(open_runner(graph, settings) for graph in tracker_graphs(name, settings))
        )

    def view(self, bgr: NDArray, centre_px: NDArray, size_px: NDArray) -> View:
        step_px = self.layout.step_px(size_px)
        rgb = crop(bgr, centre_px, step_px, self.layout.search_px).transpose(2, 0, 1)[::-1]
        cells = self.embed(np.ascontiguousarray(rgb[None], np.float32))[0]
        grid_px = centre_px + step_px * self.layout.anchors_px[:2, 0].transpose(1, 2, 0)
        for_filter = cells[-FILTER_CHANNELS:].transpose(1, 2, 0)
        return View(centre_px, step_px, grid_px, cells[:-FILTER_CHANNELS], for_filter)

    def template(self, view: View, centre_px: NDArray) -> NDArray:
        """(2 C, k, k): the cells round a point of the frame, interpolated."""
        steps = np.arange(self.layout.kernel_cells) - self.layout.kernel_cells // 2
        return view.sample(view.for_heads, centre_px + steps[:, None] * view.cell_px)

    def propose(self, template: NDArray, view: View) -> Proposals:
        channels, rows, columns = view.for_heads.shape
        side = self.layout.kernel_cells
        stacked = np.zeros((1, channels, rows + side, columns), np.float32)
        stacked[0, :, :rows], stacked[0, :, rows:, :side] = view.for_heads, template
        outputs = self.heads(stacked).reshape(5, len(RATIOS), rows, columns)
        anchors_px = self.layout.anchors_px * view.step_px
        offsets_px = anchors_px[:2] + outputs[1:3] * anchors_px[2:]
        sizes_px = anchors_px[2:] * np.exp(np.clip(outputs[3:], -3, 3))
        centres_px = view.centre_px + np.moveaxis(offsets_px, 0, -1)
        return Proposals(expit(outputs[0]), centres_px, np.moveaxis(sizes_px, 0, -1))
