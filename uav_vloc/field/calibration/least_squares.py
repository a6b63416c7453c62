"""Robust Gauss-Newton for many small terms that each touch a few of the unknowns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

_NUDGE = 1e-6
_DAMPING = 1e-6  # holds what nothing measures
_ROBUST_SIGMAS = 2.0
_PARTS = 8


@dataclass(frozen=True)
class Term:
    """N rows of one kind. `sigmas` takes each block's values, and gives misfits (N, P, D)."""

    sigmas: Callable[..., NDArray]
    blocks: tuple[NDArray, ...]  # indices of unknowns: (N, K), or (K,) if all rows share them
    frames: NDArray | None = None  # (N,): the frame that each row measures. None for a prior
    tail: float = 0.0  # of each of the P misfits: 0 is Gauss's, 0.5 like Huber's, 1 Cauchy's


@dataclass(frozen=True)
class _Rows:
    unknowns: NDArray  # (N, K)
    information: NDArray  # (N, K, K)
    gradient: NDArray  # (N, K)
    frames: NDArray | None


class Linearised:
    """The terms about one state."""

    def __init__(self, terms: Sequence[Term], state: NDArray, held: NDArray) -> None:
        self._rows = [_linearised(term, state) for term in terms if term.blocks[0].size]
        self._size, self._free = len(state), np.flatnonzero(~held)

    def step(self, without: range = range(0)) -> NDArray:
        """To the least squares, with the measurements of some frames left out."""
        solve, gradient = self._factored(without)
        return -solve(gradient)

    def sigmas(self, count: int, frame_count: int) -> NDArray:
        """Of the first unknowns: as the terms claim, or as the flight's parts disagree, if more."""
        claimed = self._factored(range(0))[0](np.eye(self._size, count))[:count].diagonal()
        edges = np.linspace(0, frame_count, _PARTS + 1).round().astype(int)
        steps = [self.step(range(*edges[i : i + 2]))[:count] for i in range(_PARTS)]
        return np.sqrt(np.maximum(claimed, (_PARTS - 1) * np.var(steps, axis=0)))

    def _factored(self, without: range) -> tuple[Callable[[NDArray], NDArray], NDArray]:
        size, free = self._size, self._free
        information, gradient = _DAMPING * sparse.identity(size, format="csc"), np.zeros(size)
        for rows in self._rows:
            kept = slice(None) if rows.frames is None else ~np.isin(rows.frames, without)
            at = rows.unknowns[kept]
            down, across = np.broadcast_arrays(at[:, :, None], at[:, None, :])
            entries = (rows.information[kept].ravel(), (down.ravel(), across.ravel()))
            information = information + sparse.csc_matrix(entries, (size, size))
            gradient += np.bincount(at.ravel(), rows.gradient[kept].ravel(), size)
        factors = splu(
            information[free][:, free].tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            options={"SymmetricMode": True},
        )

        def solve(right: NDArray) -> NDArray:
            solution = np.zeros_like(right)
            solution[free] = factors.solve(right[free])
            return solution

        return solve, gradient


def _linearised(term: Term, state: NDArray) -> _Rows:
    values = [state[block] for block in term.blocks]
    misfit = term.sigmas(*values)
    slopes = []
    for index, value in enumerate(values):
        for nudge in _NUDGE * np.eye(value.shape[-1]):
            nudged = term.sigmas(*values[:index], value + nudge, *values[index + 1 :])
            slopes.append((nudged - misfit) / _NUDGE)
    root = (1 + (misfit**2).sum(-1, keepdims=True) / _ROBUST_SIGMAS**2) ** (-term.tail / 2)
    count = len(misfit)
    # NaN is a point beyond the lens's reach, or in the sky.
    jacobian = np.nan_to_num(np.stack(slopes, 1) * root[:, None]).reshape(count, len(slopes), -1)
    weighted = np.nan_to_num(misfit * root).reshape(count, -1, 1)
    return _Rows(
        np.hstack([np.broadcast_to(block, (count, block.shape[-1])) for block in term.blocks]),
        jacobian @ jacobian.swapaxes(1, 2),
        (jacobian @ weighted)[..., 0],
        term.frames,
    )
