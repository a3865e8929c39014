"""What videos, folders and bags have in common."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from hktrack_ros.tracking.frame import pixel_grid

if TYPE_CHECKING:
    from hktrack_ros.tracking.frame import Frame, Pixels

SECOND = 1_000_000_000
DEFAULT_RATE = 30.0


class Shot(NamedTuple):
    """One frame of a source."""

    image: Pixels | Frame
    nanoseconds: int
    frame_id: str = "camera"

    @property
    def stamp(self) -> float:
        return self.nanoseconds / SECOND

    def pixels(self) -> Pixels:
        """The whole image, BGR [height, width, 3]."""
        if isinstance(self.image, np.ndarray):
            return self.image
        return self.image.crop(pixel_grid(self.image.width, self.image.height))


class Source(Protocol):
    """Frames in order, decoded one at a time. A source holds no open file, so it can be pickled and read again."""

    @property
    def path(self) -> Path: ...

    def __iter__(self) -> Iterator[Shot]: ...

    def count(self) -> int | None:
        """How many frames to expect, where that is known without reading them."""

    def rate(self) -> float:
        """Frames per second, on average."""

    def files(self) -> list[Path]:
        """Every file that the frames come from."""
