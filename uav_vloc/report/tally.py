"""A run's score and an even sample of its rows, without keeping them all."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from uav_vloc.report.score import Row, Score

_BATCH = 500
_MOST_SAMPLED = 4000


class Tally:
    def __init__(self) -> None:
        self._scores: list[Score] = []
        self._rows: list[Row] = []
        self.sample: list[Row] = []
        self._count, self._stride = 0, 1

    def add(self, row: Row) -> None:
        if len(self._rows) == _BATCH:
            self._scores.append(Score.of(self._rows))
            self._rows = []
        self._rows.append(row)
        if self._count % self._stride == 0:
            self.sample.append(row)
        if len(self.sample) > _MOST_SAMPLED:
            self.sample, self._stride = self.sample[::2], 2 * self._stride
        self._count += 1

    def score(self) -> Score:
        parts = (vars(each).values() for each in (*self._scores, Score.of(self._rows)))
        fields: list[Any] = [
            np.concatenate(field) if isinstance(field[0], np.ndarray) else reduce(add, field)
            for field in zip(*parts, strict=True)
        ]
        return Score(*fields)
