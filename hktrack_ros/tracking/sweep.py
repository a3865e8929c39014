"""Where else to look for a target: near its last place, and over the whole frame, one search crop at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from hktrack_ros.tracking.geometry import Box, Grid

_OVERLAP = 0.85  # of a search's reach, between neighbouring tiles
_SIZES = (1.4, 1.0, 2.2, 0.65)  # of a box, on successive passes: it may come back nearer or further away
_PLASTIC = 1.324717957244746  # a stride of the count over this number scatters the tiles evenly
_NEIGHBOURS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1))


def nearby(last: Box, reach: float, width: int, height: int) -> Iterator[Box]:
    """Without end: the last place at three sizes, and the tiles around it."""
    (x, y), pitch = last.centre, reach * _OVERLAP
    ring = [last.moved_to((x + across * pitch, y + down * pitch)) for across, down in _NEIGHBOURS]
    places = [last.scaled(1.7), last, *ring[:4], last.scaled(0.6), last, *ring[4:]]
    return itertools.cycle([place.kept_in(width, height) for place in places])


def everywhere(last: Box, first: Box, reach: float, width: int, height: int) -> Iterator[Box]:
    """Without end, in constant time and memory per tile however many the frame has.

    Every second tile has the first box's size: the last box may have shrunk onto something else before it was lost.
    """
    sweeps = (_tiles(box, reach * box.size / last.size, width, height) for box in (last, first))
    return itertools.chain.from_iterable(zip(*sweeps, strict=False))


def _tiles(box: Box, reach: float, width: int, height: int) -> Iterator[Box]:
    for size in itertools.cycle(_SIZES):
        pitch = reach * size * _OVERLAP
        tiles = Grid(Box(0, 0, width, height), math.ceil(width / pitch), math.ceil(height / pitch))
        count = tiles.columns * tiles.rows
        # A stride that shares no factor with the count visits every tile once.
        stride = next(stride for stride in itertools.count(round(count / _PLASTIC)) if math.gcd(stride, count) == 1)
        for tile in range(count):
            row, column = divmod(tile * stride % count, tiles.columns)
            yield box.scaled(size).moved_to(tiles.to_image(column, row)).kept_in(width, height)
