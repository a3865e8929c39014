"""Runs several entrants over one sequence, decoding it once.

They take turns on blocks of frames. Each then runs with its own weights in the processor's cache, and a busy moment on
the machine slows them all alike, which keeps the ratios of their times fair.
"""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from hktrack_ros.evaluation.entrants import Entrant, Follower, Guess
from hktrack_ros.evaluation.fingerprints import machine, stamp_of_files
from hktrack_ros.evaluation.losses import LossPictures
from hktrack_ros.evaluation.runs import Run
from hktrack_ros.evaluation.sequence import Sequence
from hktrack_ros.media.source import Shot
from hktrack_ros.tracking.errors import InputError
from hktrack_ros.tracking.frame import as_frame

_BLOCK_FRAMES, _BLOCK_PIXELS = 32, 30_000_000
_worker = threading.local()  # a Dask worker may have several threads, and a tracker serves one
_loading = threading.Lock()  # exporting a network is not safe from two threads


@dataclass(frozen=True)
class Task:
    sequence: Sequence
    entrants: tuple[Entrant, ...]


@dataclass(frozen=True)
class Outcome:
    runs: dict[str, Run] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # by entrant
    problem: str = ""  # with the sequence itself


class _Labelled(NamedTuple):
    index: int  # type: ignore[assignment]
    shot: Shot
    truth: tuple[float, ...]


def run_task(task: Task) -> Outcome:
    try:
        return _run(task.sequence, [_Pass(entrant, follower) for entrant, follower in _loaded(task)])
    except Exception as error:  # one bad sequence must not end an evaluation
        return Outcome(problem=describe(error))


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _loaded(task: Task) -> list[tuple[Entrant, Follower | str]]:
    """Each entrant loaded, or why it cannot be. Those of the task before are used again, and the rest are freed."""
    keys = [(entrant, stamp_of_files(entrant.files(task.sequence))) for entrant in task.entrants]
    _worker.loaded = {key: follower for key, follower in getattr(_worker, "loaded", {}).items() if key in keys}
    errors = {}
    for key in keys:
        try:
            if key not in _worker.loaded:
                with _loading:
                    _worker.loaded[key] = key[0].load()
        except Exception as error:
            errors[key] = describe(error)
    return [(key[0], errors.get(key) or _worker.loaded[key]) for key in keys]


class _Pass:
    """One entrant's guesses so far, or the error that ended them."""

    def __init__(self, entrant: Entrant, follower: Follower | str) -> None:
        self.entrant, self.state = entrant, follower
        self.guesses: list[Guess] = []
        self.pictures = LossPictures()

    def follow(self, sequence: Sequence, block: list[_Labelled]) -> None:
        if isinstance(follower := self.state, str):
            return
        cv2.setNumThreads(self.entrant.threads)
        done = len(self.guesses)
        try:
            for index, shot, truth in block:
                self.guesses.append(
                    follower.step(shot) if self.guesses else follower.start(sequence, index, shot, truth)
                )
        except Exception as error:
            self.state = describe(error) if not self.guesses else f"frame {index}: {describe(error)}"
        for (index, shot, truth), guess in zip(block, self.guesses[done:], strict=False):
            self.pictures.see(index, shot, guess.box, truth)

    def finish(self, count: int) -> None:
        try:
            if not isinstance(self.state, str):
                self.state.finish(count)
        except InputError as error:
            self.state = str(error)


def _run(sequence: Sequence, passes: list[_Pass]) -> Outcome:
    frames = (_Labelled(index, *pair) for index, pair in enumerate(sequence.labelled_shots()))
    first, count, damaged = -1, 0, 0
    stamps: list[int] = []
    truths: list[tuple[float, ...]] = []
    for block in _blocks(frames):
        count += len(block)
        block = [frame for frame in block if sequence.span is None or frame.index in sequence.span]
        if not stamps:
            block = list(itertools.dropwhile(lambda frame: math.isnan(frame.truth[0]) or frame.shot.damaged, block))
            first = block[0].index if block else -1
        stamps += [frame.shot.nanoseconds for frame in block]
        truths += [frame.truth for frame in block]
        damaged += sum(frame.shot.damaged for frame in block)
        for one in passes:
            one.follow(sequence, block)
    if not stamps:
        raise InputError(f"no frame of {sequence.frames.path} has a box to start from")
    notes = list(sequence.bag.damage) if sequence.bag else []
    notes += [f"{damaged} frames could not be decoded, and keep the result of the frame before"] * bool(damaged)
    outcome = Outcome()
    for one in passes:
        one.finish(count)
        if isinstance(one.state, str):
            outcome.errors[one.entrant.name] = one.state
        else:
            guessed = map(np.array, zip(*one.guesses, strict=True))
            rest = (one.state.device, machine(), notes, one.pictures.pictures())
            outcome.runs[one.entrant.name] = Run(first, np.array(stamps), np.array(truths), *guessed, *rest)  # type: ignore[call-arg, arg-type]
    return outcome


def _blocks(frames: Iterator[_Labelled]) -> Iterator[list[_Labelled]]:
    for frame in frames:
        image = as_frame(frame.shot.image)
        length = min(_BLOCK_FRAMES, max(_BLOCK_PIXELS // (image.width * image.height), 1))
        yield [frame, *itertools.islice(frames, length - 1)]
