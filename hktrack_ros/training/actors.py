"""Cut-outs that can be posed and pasted into a crop."""

from __future__ import annotations

import math
from random import Random
from typing import Any, NamedTuple

import cv2
import numpy as np

from hktrack_ros.tracking import Box
from hktrack_ros.tracking.geometry import Point
from hktrack_ros.training.objects import Sprite

_MESH = 5  # control points per side of a deformation


class Pose(NamedTuple):
    angle: float  # radians
    stretch: float  # log of the change in aspect ratio
    shear: float
    mirrored: bool
    bend: Any  # [_MESH, _MESH, 2]: displacements, in object sizes
    gains: tuple[float, float, float]  # light on the object, per channel

    @classmethod
    def upright(cls) -> Pose:
        return cls(0.0, 0.0, 0.0, False, np.zeros((_MESH, _MESH, 2), np.float32), (1.0, 1.0, 1.0))

    def varied(self, random: Random, amount: float) -> Pose:
        light = random.gauss(0, 0.2 * amount)
        blue, green, red = (gain * math.exp(light + random.gauss(0, 0.04 * amount)) for gain in self.gains)
        bend = np.random.default_rng(random.getrandbits(32)).standard_normal(self.bend.shape, np.float32)
        return Pose(
            self.angle + random.gauss(0, (1.2 if random.random() < 0.1 else 0.15) * amount),
            self.stretch + random.gauss(0, 0.22 * amount),
            self.shear + random.gauss(0, 0.1 * amount),
            self.mirrored ^ (random.random() < 0.3 * amount**2),
            self.bend + bend * (0.09 * amount * random.random()),
            (blue, green, red),
        )


class Actor(NamedTuple):
    pixels: Any  # [H, W, 4]: BGR and opacity
    region: Any  # [H, W]: what the box is drawn around; the object or a part of it

    @classmethod
    def cut_out(cls, sprite: Sprite) -> Actor:
        x, y, w, h = sprite.box
        pixels = np.ascontiguousarray(sprite.pixels[max(y - 1, 0) : y + h + 1, max(x - 1, 0) : x + w + 1])
        return cls(pixels, cv2.inRange(cv2.extractChannel(pixels, 3), 128, 255))

    @classmethod
    def in_place(cls, sprite: Sprite) -> Actor:
        """With its own surroundings, which fade out towards the photograph's edges."""
        pixels, mask = sprite.pixels.copy(), cv2.extractChannel(sprite.pixels, 3)
        fade = cv2.resize(np.pad(np.full((8, 8), 255, np.uint8), 1), mask.shape[::-1])
        pixels[..., 3] = cv2.max(mask, fade)
        return cls(pixels, cv2.inRange(mask, 128, 255))

    def part(self, random: Random) -> Actor:
        """The same picture with a part as the target: often the top, which on people and animals is a head."""
        _, y, w, h = cv2.boundingRect(self.region)
        extent = math.sqrt(w * h) * random.uniform(0.14, 0.36)
        top = random.random() < 0.55
        row = min(round(y + (extent * random.uniform(0.7, 1.2) if top else h * random.uniform(0.2, 0.8))), y + h - 1)
        columns = np.flatnonzero(self.region[row])
        if not len(columns):
            return self
        column = int(np.median(columns)) if top else int(random.choice(columns))
        aspect = math.exp(random.gauss(-0.06, 0.15))
        oval = np.zeros_like(self.region)
        cv2.ellipse(oval, (column, row), (round(extent * aspect), round(extent / aspect)), 0, 0, 360, (255,), -1)
        region = cv2.bitwise_and(oval, self.region)
        return self._replace(region=region) if min(cv2.boundingRect(region)[2:]) >= 8 else self

    def recoloured(self, random: Random) -> Actor:
        """A twin in other colours, over all of it or its upper or lower half."""
        pixels = self.pixels.copy()
        middle = len(pixels) // 2
        band = pixels[random.choice([np.s_[:], np.s_[:middle], np.s_[middle:]])]
        grey = cv2.cvtColor(band, cv2.COLOR_BGRA2GRAY).astype(np.float32)
        mean = cv2.mean(band, cv2.extractChannel(band, 3))[:3]
        tone = [(value + random.uniform(60, 195)) % 255 for value in mean]
        band[..., :3] = np.clip((grey - sum(mean) / 3)[..., None] * 0.8 + np.array(tone, np.float32), 0, 255)
        return self._replace(pixels=pixels)


class Pasted(NamedTuple):
    window: tuple[slice, slice]  # of the crop
    opacity: Any  # in the window
    region: Any


def paste(crop: Any, actor: Actor, pose: Pose, centre: Point, size: float) -> Pasted | None:
    """Draw the actor with its region's centre at `centre` and √(w·h) near `size`. None if it misses the crop."""
    x, y, w, h = cv2.boundingRect(actor.region)
    own_size, own_centre = math.sqrt(w * h), np.array([x + w / 2, y + h / 2])
    cos, sin, wide = math.cos(pose.angle), math.sin(pose.angle), math.exp(pose.stretch / 2)
    shape = np.array([[-wide if pose.mirrored else wide, pose.shear], [0, 1 / wide]])
    to_crop = np.array([[cos, -sin], [sin, cos]]) @ shape * (size / own_size)
    height, width = actor.region.shape
    corners = (np.array([[0, 0], [width, 0], [0, height], [width, height]]) - own_centre) @ to_crop.T + centre
    left, top = np.maximum(corners.min(0) - 0.2 * size, 0).astype(int).tolist()
    right, bottom = np.minimum(corners.max(0) + 0.2 * size, crop.shape[1::-1]).astype(int).tolist()
    if min(right - left, bottom - top) < 2:
        return None

    across, down = np.arange(left, right) + 0.5 - centre[0], np.arange(top, bottom) + 0.5 - centre[1]
    to_actor = np.linalg.inv(to_crop)
    pitch = (_MESH - 1) / (1.6 * size)
    to_mesh = np.array([[pitch, 0, across[0] * pitch + _MESH // 2], [0, pitch, down[0] * pitch + _MESH // 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    maps = []
    for axis in (0, 1):
        bend = cv2.warpAffine(
            pose.bend[..., axis] * own_size, to_mesh, (len(across), len(down)), None, flags, cv2.BORDER_REPLICATE
        )
        bend += (across * to_actor[axis, 0] + own_centre[axis] - 0.5).astype(np.float32)
        bend += (down * to_actor[axis, 1]).astype(np.float32)[:, None]
        maps.append(bend)
    pixels = cv2.remap(actor.pixels, maps[0], maps[1], cv2.INTER_LINEAR)
    opacity = cv2.extractChannel(pixels, 3)
    lit = cv2.transform(cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR), np.diag(pose.gains))
    window = np.s_[top:bottom, left:right]
    weight = opacity * np.float32(1 / 255)
    crop[window] = cv2.blendLinear(lit, crop[window], weight, 1 - weight)
    return Pasted(window, opacity, cv2.remap(actor.region, maps[0], maps[1], cv2.INTER_NEAREST))


def cast_shadow(crop: Any, actor: Actor, pose: Pose, centre: Point, size: float, angle: float) -> None:
    """The actor's dark silhouette, turned about its feet."""
    height, width = actor.region.shape
    leg = size * math.sqrt(height / width) / 2
    middle = centre[0] + leg * math.sin(angle), centre[1] + leg * (1 - math.cos(angle))
    silhouette = actor._replace(pixels=cv2.multiply(actor.pixels, (0, 0, 0, 0.7)))
    paste(crop, silhouette, pose._replace(angle=pose.angle + angle), middle, size)


def box_of(pasted: Pasted | None) -> Box | None:
    if pasted is None:
        return None
    x, y, w, h = cv2.boundingRect(pasted.region)
    return Box(x + pasted.window[1].start, y + pasted.window[0].start, w, h) if min(w, h) >= 4 else None
