"""A labelled sequence."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hktrack_ros.media.labels import Labels, read_labels
from hktrack_ros.media.source import Source
from hktrack_ros.media.table import read_text
from hktrack_ros.tracking.errors import InputError


@dataclass(frozen=True)
class Sequence:
    """Nothing is read until it is asked for, so one bad sequence does not hide the others."""

    name: str
    frames: Source
    label_file: Path
    absence_files: tuple[Path, ...] = ()  # a 1 for each frame whose box is not to be trusted
    attributes: tuple[str, ...] = ()
    dataset: str = ""
    half: str = "tune"  # or "check": every second sequence of its dataset

    @property
    def key(self) -> str:
        return f"{self.dataset}/{self.name}"

    def labels(self) -> Labels:
        labels = read_labels(self.label_file)
        for file in self.absence_files:
            flags = read_flags(file)
            if len(flags) != len(labels.boxes):
                raise InputError(f"{file} has {len(flags)} flags for the {len(labels.boxes)} boxes of {labels.origin}")
            labels.boxes[np.array(flags)] = np.nan
        return labels

    def files(self) -> list[Path]:
        return [*self.frames.files(), self.label_file, *self.absence_files]


def read_flags(path: Path) -> list[bool]:
    """Zeros and ones, on one line or on many."""
    flags = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        for word in line.replace(",", " ").split():
            if word not in ("0", "1"):
                raise InputError(f"{path}, line {number}: {word[:40]!r} is neither 0 nor 1")
            flags.append(word == "1")
    return flags
