"""The CSV that `hktrack track` writes: one row per frame and target."""

from __future__ import annotations

import math
from collections.abc import Iterable

from hktrack_ros.media.messages import NANOSECONDS

HEADER = "frame,stamp,id,x,y,w,h,score,state,ms\n"


def row(frame: int, nanoseconds: int, target: str, box: Iterable[float], score: float, state: str, ms: float) -> str:
    """`ms` is NaN, and written as 0, on a frame that the tracker skipped."""
    seconds, fraction = divmod(abs(nanoseconds), NANOSECONDS)  # a float would round a stamp since 1970
    stamp = f"{'-' * (nanoseconds < 0)}{seconds}.{fraction:09d}"
    place = ",".join(f"{value:.3f}" for value in box)
    return f"{frame},{stamp},{target},{place},{score:.4f},{state},{0 if math.isnan(ms) else ms:.3f}\n"
