"""Finds the labelled sequences under a path."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from hktrack_ros.evaluation.sequence import Sequence
from hktrack_ros.media.folder import listing
from hktrack_ros.media.inputs import open_source


def find_sequences(path: Path) -> list[Sequence]:
    """The sequences in sorted order; the first, third, … are the half to tune on."""
    found = sorted(_search(path), key=lambda sequence: sequence.name)
    return [
        dataclasses.replace(sequence, dataset=path.resolve().name, half="check" if index % 2 else "tune")
        for index, sequence in enumerate(found)
    ]


def _search(folder: Path) -> Iterator[Sequence]:
    for labels in folder.glob("groundtruth*.txt"):
        yield Sequence(folder.resolve().name, open_source(folder), labels)
    for child in listing(folder):
        if child.is_dir():
            yield from _search(child)
