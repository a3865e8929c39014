"""Training objects: cut-outs with their surroundings, read from folders of images and masks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from hktrack_ros.tracking import InputError

SPRITE_SIZE = 80  # √(w·h) of an object as it is kept: finer than it is drawn, as parts of it are targets too
_CONTEXT = 4.5  # of that size, kept around the object
_SMALLEST = 36  # √(w·h) in the source, in pixels
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")


class Sprite(NamedTuple):
    pixels: Any  # [H, W, 4]: BGR and the object's mask
    box: Sequence[int]  # left, top, width, height


@dataclass
class Thing:
    """One object: a single sprite from a photograph, or one per frame of a video."""

    source: Path
    sprites: list[Sprite] = field(default_factory=list)
    look_alikes: list[int] = field(default_factory=list)


@dataclass
class Collection:
    things: list[Thing]
    backgrounds: list[Path]

    def __post_init__(self) -> None:
        self.filmed = [thing for thing in self.things if len(thing.sprites) > 1]


def read_collection(folders: list[Path]) -> Collection:
    """Every `images` folder with a `masks` folder beside it. Under a folder named `*videos`, each is one video."""
    pairs = [pair for folder in folders for pair in _labelled_images(folder)]
    things: dict[tuple[Path, int], Thing] = {}
    for image, mask, source in tqdm(pairs, desc="reading", unit="image", disable=None):
        for value, sprite in _sprites(image, mask):
            things.setdefault((source, value), Thing(source)).sprites.append(sprite)
    if len({thing.source for thing in things.values()}) < 2:
        raise InputError(f"training needs objects of at least {_SMALLEST} px in at least two images or videos")
    return Collection(list(things.values()), [image for image, _, _ in pairs])


def _labelled_images(folder: Path) -> Iterator[tuple[Path, Path, Path]]:
    sets = sorted(masks.parent for masks in folder.rglob("masks") if (masks.parent / "images").is_dir())
    if not sets:
        raise InputError(f"{folder} holds no `images` folder with a `masks` folder beside it")
    for labelled in sets:
        filmed = labelled.resolve().parent.name.endswith("videos")
        for image in sorted((labelled / "images").iterdir()):
            if image.suffix.lower() in _IMAGE_SUFFIXES and not image.name.startswith("."):
                yield image, labelled / "masks" / f"{image.stem}.png", labelled if filmed else image


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Any:
    pixels = cv2.imread(str(path), flags) if path.is_file() else None
    if pixels is None:
        raise InputError(f"{path} is missing or is not an image")
    return pixels


def _sprites(image_path: Path, mask_path: Path) -> Iterator[tuple[int, Sprite]]:
    image, mask = read_image(image_path), read_image(mask_path, cv2.IMREAD_GRAYSCALE)
    if image.shape[:2] != mask.shape:
        raise InputError(f"{mask_path} has another size than {image_path}")
    for value in np.flatnonzero(cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()[1:]) + 1:
        own = cv2.inRange(mask, int(value), int(value))
        x, y, w, h = cv2.boundingRect(own)
        size = math.sqrt(w * h)
        # A sparse mask is several objects or a wiry one; neither is what a person draws a box around.
        if size < _SMALLEST or cv2.countNonZero(own) < 0.25 * w * h or max(w / h, h / w) > 6:
            continue
        reach = _CONTEXT * size / 2
        left, top = (max(round(middle - reach), 0) for middle in (x + w / 2, y + h / 2))
        around = np.s_[top : round(y + h / 2 + reach), left : round(x + w / 2 + reach)]
        scale = min(SPRITE_SIZE / size, 1.0)
        pixels = cv2.resize(np.dstack([image[around], own[around]]), None, None, scale, scale, cv2.INTER_AREA)
        box = cv2.boundingRect(cv2.inRange(pixels[..., 3], 128, 255))
        if min(box[2:]) >= 8:
            yield int(value), Sprite(pixels, box)
