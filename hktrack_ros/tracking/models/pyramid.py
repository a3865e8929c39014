"""The three-scale search that HKSiamFC and TFnet share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from hktrack_ros.tracking.appearance import Candidate, Scores
from hktrack_ros.tracking.frame import Frame, resample
from hktrack_ros.tracking.geometry import Box, Grid
from hktrack_ros.tracking.settings import Settings

SCALES = 3
MIDDLE = 1
_UPSAMPLING = 4


class Layout(NamedTuple):
    """A network's geometry. Its features and its response are centred on its crop."""

    crop: int  # pixels
    exemplar: float  # pixels of the crop that SiamFC's exemplar, the target with its context, spans
    stride: int
    features: int  # cells
    template: int  # cells

    @property
    def response(self) -> int:
        return self.features - self.template + 1

    def crop_grid(self, box: Box) -> Grid:
        context = (box.w + box.h) / 2
        side = math.sqrt((box.w + context) * (box.h + context)) * self.crop / self.exemplar
        return Grid.square(box.centre, side, self.crop)

    def cells(self, crop: Grid, count: int) -> Grid:
        """The central count × count cells at the network's stride."""
        return Grid.square(crop.area.centre, crop.step[0] * self.stride * count, count)

    def reach(self, box: Box) -> float:
        return self.cells(self.crop_grid(box), self.response).area.w


class Pyramid:
    """Crops at three scales around a box, and their responses merged on one grid."""

    def __init__(self, frame: Frame, around: Box, layout: Layout, settings: Settings) -> None:
        self.around, self._layout, self._settings = around, layout, settings
        self._factors = [settings.scale_step**power for power in (-1, 0, 1)]
        self.crop_grids = [layout.crop_grid(around.scaled(factor)) for factor in self._factors]
        self.crops = np.stack([frame.crop(grid) for grid in self.crop_grids])
        self.crop, self.area = self.crops[MIDDLE], self.crop_grids[MIDDLE].area
        # An odd count of cells, so that a target at rest lies on one.
        fine = Grid.square(around.centre, layout.reach(around), layout.response * _UPSAMPLING)
        self.grid = fine.central(*[(layout.response - 1) * _UPSAMPLING + 1] * 2)
        self.best_scale = MIDDLE

    def on_grid(self, response: Any, scale: int) -> Scores:
        """One scale's response [R, R] on the common grid."""
        source = self._layout.cells(self.crop_grids[scale], self._layout.response)
        return resample(response, source, self.grid, cv2.INTER_CUBIC)

    def merge(self, responses: Any, confidence: Callable[[float], float]) -> None:
        """Take responses [scales, R, R]; `confidence` calibrates their values."""
        self._confidence = confidence
        self._by_scale = np.stack([self.on_grid(response, scale) for scale, response in enumerate(responses)])
        self._by_scale[[0, 2]] *= self._settings.scale_penalty
        self.scores: Scores = np.maximum(self._by_scale.max(0), 0)

    def candidate(self, weighted: Scores, row: int, column: int) -> Candidate:
        self.best_scale = int(self._by_scale[:, row, column].argmax())
        centre = self.grid.to_image(column + _vertex(weighted[row], column), row + _vertex(weighted[:, column], row))
        growth = 1 + self._settings.size_rate * (self._factors[self.best_scale] - 1)
        return Candidate(self.around.scaled(growth).moved_to(centre), self._confidence(float(self.scores[row, column])))


def _vertex(values: Scores, peak: int) -> float:
    """How far the top of the parabola through a peak and its two neighbours lies from the peak."""
    if not 0 < peak < len(values) - 1:
        return 0.0
    before, at, after = values[peak - 1 : peak + 2].tolist()
    bend = 2 * at - before - after
    return min(max((after - before) / (2 * bend), -0.5), 0.5) if bend > 0 else 0.0
