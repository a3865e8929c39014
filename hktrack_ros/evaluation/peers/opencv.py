"""OpenCV's own trackers, with their default settings."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import cv2

from hktrack_ros.tracking.frame import Pixels

_WEIGHT_FIELDS = {"TrackerNano": ("backbone", "neckhead"), "TrackerVit": ("net",), "TrackerCSRT": ()}


class OpenCvTracker:
    device = "cpu (OpenCV)"

    def __init__(self, class_name: str, weights: list[Path]) -> None:
        parameters = getattr(cv2, f"{class_name}_Params")()
        for name, file in zip(_WEIGHT_FIELDS[class_name], weights, strict=True):
            setattr(parameters, name, str(file))
        self._create = lambda: getattr(cv2, f"{class_name}_create")(parameters)
        self._has_network = bool(weights)
        self._tracker: Any = self._create()

    def init(self, pixels: Pixels, box: tuple[int, ...]) -> None:
        if not self._has_network:  # with nothing to load, a new one is the surest fresh start
            self._tracker = self._create()
        self._tracker.init(pixels, box)

    def update(self, pixels: Pixels) -> tuple[tuple[float, ...] | None, float]:
        try:
            found, box = self._tracker.update(pixels)
        except cv2.error:  # as when its box has left the image
            return None, math.nan
        score = self._tracker.getTrackingScore() if self._has_network else math.nan
        return tuple(map(float, box)) if found else None, score
