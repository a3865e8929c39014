"""A colour JPEG as a frame. A coarse crop reads it at half size, which decodes in about a third of the time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from hktrack_ros.media.pixel_formats import CameraFrame
from hktrack_ros.tracking.frame import Pixels, resample
from hktrack_ros.tracking.geometry import Box, Grid


@dataclass
class JpegNeeds:
    """The reductions at which a stream's last frame was read. They decide when a frame is decoded, never its pixels."""

    reductions: set[int] = field(default_factory=lambda: {1})


class JpegFrame(CameraFrame):
    def __init__(self, decode: Callable[[int], Pixels], width: int, height: int, needs: JpegNeeds) -> None:
        """`decode` gives the BGR picture, reduced by 1 or 2. It is called here, so that a damaged one fails at once."""
        self.width, self.height, self._decode, self._needs = width, height, decode, needs
        self._pictures = {reduction: decode(reduction) for reduction in needs.reductions}
        self._read: set[int] = set()

    def crop(self, grid: Grid) -> Pixels:
        reduction = 2 if min(grid.step) >= 2 else 1
        picture = self._picture(reduction)
        rows, columns = picture.shape[:2]
        return resample(picture, Grid(Box(0.0, 0.0, columns * reduction, rows * reduction), columns, rows), grid)

    def picture(self) -> Pixels:
        return self._picture(1).copy()

    def _picture(self, reduction: int) -> Pixels:
        if reduction not in self._pictures:
            self._pictures[reduction] = self._decode(reduction)
        self._needs.reductions = self._read = self._read | {reduction}
        return self._pictures[reduction]
