"""Where to look for a lost target: the whole frame, one search crop at a time."""

from __future__ import annotations

import math

from hktrack_ros.tracking.geometry import Box, Grid

_OVERLAP = 0.85  # of a search's reach, between neighbouring tiles
_SIZES = (1.0, 1.6, 1.0, 0.6)  # of the last box, on successive passes: it may come back nearer or further away
_PLASTIC = 1.324717957244746  # multiples of its inverse powers fill a square evenly at every count


class Sweep:
    """Constant time and memory per frame, however many tiles the frame has."""

    def __init__(self) -> None:
        self._pass = 0
        self._tile = 0

    def next_box(self, last: Box, reach: float, width: int, height: int) -> Box:
        size = _SIZES[self._pass % len(_SIZES)]
        pitch = reach * size * _OVERLAP
        tiles = Grid(Box(0, 0, width, height), math.ceil(width / pitch), math.ceil(height / pitch))
        count = tiles.columns * tiles.rows
        # A stride that shares no factor with the count visits every tile once, scattered over the frame.
        stride = round(count / _PLASTIC)
        while math.gcd(stride, count) > 1:
            stride += 1
        row, column = divmod(self._tile * stride % count, tiles.columns)
        self._tile += 1
        if self._tile >= count:
            self._pass, self._tile = self._pass + 1, 0
        return last.scaled(size).moved_to(tiles.to_image(column, row))
