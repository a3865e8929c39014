"""Camera pixel formats as frames that resample first and convert afterwards, so that work follows the crop."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hktrack_ros.tracking.frame import Pixels, pixel_grid, resample
from hktrack_ros.tracking.geometry import Box, Grid

# Studio-range BT.601, as in OpenCV's own YUYV and NV12 conversions: rows B, G, R; columns Y, U, V, 1.
_YUV_GAINS = np.array([[1.164, 2.018, 0.0], [1.164, -0.391, -0.813], [1.164, 0.0, 1.596]])
_YUV_TO_BGR = np.column_stack([_YUV_GAINS, -_YUV_GAINS @ (16, 128, 128)])


class CameraFrame(ABC):
    """A `Frame` over a camera's buffer, which can also give the whole picture."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values
        self.height, self.width = values.shape[:2]
        self._grid = pixel_grid(self.width, self.height)

    @abstractmethod
    def crop(self, grid: Grid) -> Pixels:
        """A new BGR array [grid.rows, grid.columns, 3]."""

    @abstractmethod
    def picture(self) -> Pixels:
        """A new BGR array [height, width, 3]."""

    def _blocks(self, across: int, down: int) -> Grid:
        """The grid of whole blocks of so many pixels."""
        columns, rows = self.width // across, self.height // down
        return Grid(Box(0.0, 0.0, columns * across, rows * down), columns, rows)

    def _under(self, area: Box) -> tuple[NDArray[Any], Grid]:
        """The values under an area, with a margin, starting on an even row and column; and their grid."""
        left, right = _even_span(area.x, area.w, self.width)
        top, bottom = _even_span(area.y, area.h, self.height)
        columns, rows = right - left, bottom - top
        return self._values[top:bottom, left:right], Grid(Box(left, top, columns, rows), columns, rows)


class PackedFrame(CameraFrame):
    """One, three or four bytes a pixel; `to_bgr` is OpenCV's conversion, or None for BGR itself."""

    def __init__(self, values: Pixels, to_bgr: int | None = None) -> None:
        super().__init__(values)
        self._to_bgr = to_bgr

    def crop(self, grid: Grid) -> Pixels:
        crop = resample(self._values, self._grid, grid)
        return crop if self._to_bgr is None else _convert(crop, self._to_bgr)

    def picture(self) -> Pixels:
        return self._values.copy() if self._to_bgr is None else _convert(self._values, self._to_bgr)


class Mono16Frame(CameraFrame):
    """Thermal and 10 to 14 bit cameras use little of the 16 bits, so a narrow range is spread over half the greys."""

    def __init__(self, values: NDArray[np.uint16]) -> None:
        super().__init__(values)
        sample = values[:: max(self.height // 48, 1), :: max(self.width // 48, 1)]
        darkest, span = float(sample.min()), float(sample.max()) - float(sample.min())
        self._gain = min(max(128 / max(span, 1), 1 / 257), 1)
        # Continuous in the range, so that brightness never jumps; a wide range is simply divided by 257.
        self._offset = darkest * ((255 - span * self._gain) / max(65535 - span, 1) - self._gain)

    def crop(self, grid: Grid) -> Pixels:
        values, source = self._values, self._grid
        if not (values.dtype.isnative and values.flags.aligned):
            values, source = self._under(grid.area)
            values = values.astype(np.uint16)
        return self._to_bgr(resample(values, source, grid))

    def picture(self) -> Pixels:
        return self._to_bgr(self._values.astype(np.uint16))

    def _to_bgr(self, values: NDArray[Any]) -> Pixels:
        return _convert(
            cv2.addWeighted(values, self._gain, values, 0, self._offset, dtype=cv2.CV_8U), cv2.COLOR_GRAY2BGR
        )


class Yuv422Frame(CameraFrame):
    """Values [height, width, 2] in which each pair of pixels is YUYV or UYVY."""

    def __init__(self, values: Pixels, order: str) -> None:
        super().__init__(values)
        self._order = order

    def crop(self, grid: Grid) -> Pixels:
        luma = resample(self._values, self._grid, grid)
        pairs = resample(self._values.reshape(self.height, self.width // 2, 4), self._blocks(2, 1), grid)
        return _from_yuv([luma, pairs], self._order.index("Y"), 2 + self._order.index("U"), 2 + self._order.index("V"))

    def picture(self) -> Pixels:
        return _convert(self._values, cv2.COLOR_YUV2BGR_YUY2 if self._order == "YUYV" else cv2.COLOR_YUV2BGR_UYVY)


class Yuv420Frame(CameraFrame):
    """Rows [height × 1.5, width]: the luma plane, then UV (NV12) or VU (NV21) for each block of 2×2 pixels."""

    def __init__(self, rows: Pixels, order: str) -> None:
        super().__init__(rows[: len(rows) * 2 // 3])
        self._rows, self._order = rows, order

    def crop(self, grid: Grid) -> Pixels:
        chroma = self._rows[self.height :].reshape(self.height // 2, self.width // 2, 2)
        planes = [resample(self._values, self._grid, grid), resample(chroma, self._blocks(2, 2), grid)]
        return _from_yuv(planes, 0, 1 + self._order.index("U"), 1 + self._order.index("V"))

    def picture(self) -> Pixels:
        return _convert(self._rows, cv2.COLOR_YUV2BGR_NV12 if self._order == "UV" else cv2.COLOR_YUV2BGR_NV21)


class BayerFrame(CameraFrame):
    """An 8-bit mosaic; `pattern` names the colours of its first 2×2 block, such as "rggb"."""

    def __init__(self, values: Pixels, pattern: str) -> None:
        super().__init__(values)
        self._pattern = pattern
        # OpenCV names a pattern by the second row's second and third pixels.
        self._to_bgr = getattr(cv2, f"COLOR_Bayer{(pattern[3] + pattern[2]).upper()}2BGR")

    def crop(self, grid: Grid) -> Pixels:
        if min(grid.step) < 2:
            values, source = self._under(grid.area)
            return resample(_convert(values, self._to_bgr), source, grid)
        # The crop is coarser than the mosaic's blocks, so each block serves as one pixel.
        blocks = self._blocks(2, 2)
        whole = self._values[: 2 * blocks.rows, : 2 * blocks.columns]
        planes = [resample(whole[row::2].reshape(blocks.rows, blocks.columns, 2), blocks, grid) for row in (0, 1)]
        return _pick(planes, *map(self._pattern.index, "bgr"))

    def picture(self) -> Pixels:
        return _convert(self._values, self._to_bgr)


def _convert(values: NDArray[Any], code: int) -> Any:
    return cv2.cvtColor(values, code)


def _pick(planes: list[Pixels], *channels: int) -> Pixels:
    """Three channels, numbered through all the planes, as one array."""
    picked = np.empty((*planes[0].shape[:2], 3), np.uint8)
    cv2.mixChannels(planes, [picked], [index for to, source in enumerate(channels) for index in (source, to)])
    return picked


def _from_yuv(planes: list[Pixels], y: int, u: int, v: int) -> Any:
    return cv2.transform(_pick(planes, y, u, v), _YUV_TO_BGR)


def _even_span(start: float, length: float, limit: int) -> tuple[int, int]:
    first = max(min(math.floor(start) - 4, limit - 4), 0) // 2 * 2
    return first, min(max(math.ceil(start + length) + 4, first + 4), limit)
