"""Synthetic episodes: one target at two moments, each as a clear view and as a hard one just after it."""

from __future__ import annotations

import math
from random import Random
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from hktrack_ros.tracking import Box
from hktrack_ros.tracking.geometry import Point
from hktrack_ros.training.actors import Actor, Pose, box_of, cast_shadow, paste
from hktrack_ros.training.camera import Camera
from hktrack_ros.training.objects import Collection, Thing, read_image

CROP = 192
TARGET_SIZE = 48  # √(w·h) in the crop when the tracker has the size right
VIEWS = 4  # clear and hard at the first moment, then clear and hard at the second
OTHER_MOMENT = [2, 2, 0, 0]  # for each view, the clear view that serves as its first frame
JUST_BEFORE = [2, 0, 0, 2]  # and the one that serves as its recent past
_NOWHERE = Box.around((CROP / 2, CROP / 2), TARGET_SIZE, TARGET_SIZE)


class Episode(NamedTuple):
    crops: Any  # [VIEWS, CROP, CROP, 3]
    boxes: Any  # [VIEWS, 4]: left, top, width, height in the crop; whole, also where the target is hidden
    visible: Any  # [VIEWS]: the share of the target that shows
    decoys: Any  # [VIEWS, 4]: the box of something that is not the target


def in_cells(boxes: torch.Tensor, stride: int) -> torch.Tensor:
    """Boxes [N, 4] in the crop to centre column, centre row, width and height in a trunk's cells."""
    return torch.cat([boxes[:, :2] + boxes[:, 2:] / 2 - 0.5, boxes[:, 2:]], 1) / stride


class _Extra(NamedTuple):
    actor: Actor
    pose: Pose
    size: float


class Episodes:
    """A dataset for torch's loader. An index always gives the same episode, so a run can resume exactly."""

    def __init__(self, collection: Collection, seed: int) -> None:
        self._collection, self._seed = collection, seed

    def __getitem__(self, index: int) -> Episode:
        views = _Stage(self._collection, Random(f"{self._seed} {index}")).views()
        crops, *labels = zip(*views, strict=True)
        return Episode(np.stack(crops), *(np.array(label, np.float32) for label in labels))


class _Stage:
    def __init__(self, collection: Collection, random: Random) -> None:
        self.collection, self.random = collection, random
        filmed = bool(collection.filmed) and random.random() < 0.12
        self.thing = random.choice(collection.filmed if filmed else collection.things)
        self.filmed = len(self.thing.sprites) > 1
        self.in_place = random.random() < (0.55 if self.filmed else 0.25)
        self.part_seed = random.random() if not self.filmed and random.random() < 0.3 else None
        # People draw boxes tight or loose; the network has to read the habit from the template.
        looseness = random.gauss(0, 0.03)
        self.margins = [looseness + random.gauss(0, 0.03) for _ in range(4)]
        self.sun = random.uniform(-2.6, 2.6) if self.part_seed is None and random.random() < 0.15 else None
        self.extras = [self._extra() for _ in range(random.choice((0, 1, 1, 2, 2, 3, 4)))]

    def views(self) -> list[tuple[Any, Box, float, Box]]:
        random, views = self.random, []
        pose, camera = Pose.upright().varied(random, 0.3), Camera.chosen(random)
        pose = pose._replace(mirrored=random.random() < 0.5, stretch=pose.stretch + random.gauss(-0.1, 0.25))
        background = read_image(random.choice(self.collection.backgrounds))
        for moment in range(2):
            if moment:
                self.sun = self.sun and self.sun + random.gauss(0, 1)
                change = random.uniform(0.3, 0.7 if self.filmed else 1.4)
                pose, camera = pose.varied(random, change), camera.varied(random, change)
                if random.random() < 0.5:
                    background = read_image(random.choice(self.collection.backgrounds))
            frame = random.randrange(len(self.thing.sprites))
            spot = random.uniform(0.2, 0.8), random.uniform(0.2, 0.8), math.exp(random.uniform(-0.6, 0.7))
            views.append(self._view(self._target(frame), pose, camera, background, spot, hard=False))
            frame = min(max(frame + random.randint(-10, 10), 0), len(self.thing.sprites) - 1)
            soon = pose.varied(random, random.uniform(0.2, 0.7)), camera.varied(random, 0.3)
            views.append(self._view(self._target(frame), *soon, background, spot, hard=True))
        return views

    def _actor(self, thing: Thing, frame: int, in_place: bool = False) -> Actor:
        actor = (Actor.in_place if in_place else Actor.cut_out)(thing.sprites[frame])
        return actor if self.part_seed is None else actor.part(Random(self.part_seed))

    def _target(self, frame: int) -> Actor:
        return self._actor(self.thing, frame, self.in_place)

    def _extra(self) -> _Extra:
        random, things = self.random, self.collection.things
        kind = random.random()
        if kind < 0.15:
            actor = self._actor(self.thing, 0).recoloured(random)
        else:
            other = things[random.choice(self.thing.look_alikes)] if kind < 0.8 else random.choice(things)
            actor = self._actor(other, 0) if other is not self.thing else self._actor(other, 0).recoloured(random)
        return _Extra(actor, Pose.upright().varied(random, 0.7), TARGET_SIZE * math.exp(random.gauss(0, 0.18)))

    def _view(
        self, target: Actor, pose: Pose, camera: Camera, background: Any, spot: tuple[float, ...], hard: bool
    ) -> tuple[Any, Box, float, Box]:
        random = self.random
        crop = self._backdrop(background, spot)
        reach = 72 if hard and random.random() < 0.6 else 36
        centre = CROP / 2 + random.uniform(-reach, reach), CROP / 2 + random.uniform(-reach, reach)
        zoom = math.exp(random.gauss(0, 0.24 if hard else 0.13))
        if hard and random.random() < 0.2:  # the tracker's box has swollen or shrunk, and has to find its way back
            zoom = math.exp(random.uniform(-1.0, 0.65))
        absent = hard and random.random() < 0.18
        box, decoy, shown = None, None, np.zeros((CROP, CROP), np.uint8)

        # Drawn in this order: extras behind, the target, extras in front. Surroundings of its own hide what is behind.
        layers: list[tuple[float, _Extra | None]] = [(0.0, None)]
        layers += [(random.uniform(0 if self.in_place else -1.5, 1), extra) for extra in self.extras]
        whole, least = 1, random.uniform(-0.3, 0.6) if hard else 0.8  # the share that extras must leave in sight
        for _, extra in sorted(layers, key=lambda layer: layer[0]):
            if extra is None:
                if self.sun and not (absent or self.in_place):
                    cast_shadow(crop, target, pose, centre, TARGET_SIZE * zoom, self.sun)
                pasted = None if absent else paste(crop, target, pose, centre, TARGET_SIZE * zoom)
                if pasted and (box := box_of(pasted)):
                    shown[pasted.window] = pasted.region
                    whole = cv2.countNonZero(pasted.region)
                continue
            nearest = 0.0 if absent else 0.4
            place = self._beside(centre, TARGET_SIZE * zoom * (nearest + abs(random.gauss(0, 0.9))))
            with_extra, left = crop.copy(), shown.copy()
            if pasted := paste(with_extra, extra.actor, extra.pose.varied(random, 0.3), place, extra.size * zoom):
                left[pasted.window][pasted.opacity > 127] = 0
                if not box or cv2.countNonZero(left) >= least * whole:
                    crop, shown, decoy = with_extra, left, box_of(pasted) or decoy
        if hard and box and random.random() < 0.2:
            self._obstruct(crop, shown, box, background)
        if random.random() < 0.15:
            self._end_image(crop, shown, box or _NOWHERE, hard)
        visible = cv2.countNonZero(shown) / whole if box else 0.0
        crop = camera.record(crop, random, shaken=random.random() < (0.22 if hard else 0.05))
        elsewhere = (box or _NOWHERE).moved_to(self._beside(centre, TARGET_SIZE))
        return crop, self._as_drawn(box or _NOWHERE), visible, decoy or elsewhere

    def _backdrop(self, background: Any, spot: tuple[float, ...]) -> Any:
        (height, width), (across, down, step) = background.shape[:2], spot
        left = across * width + (self.random.gauss(0, 25) - CROP / 2) * step
        top = down * height + (self.random.gauss(0, 15) - CROP / 2) * step
        matrix, flags = np.array([[step, 0, left], [0, step, top]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(background, matrix, (CROP, CROP), None, flags, cv2.BORDER_REFLECT)

    def _beside(self, centre: Point, distance: float) -> Point:
        angle = self.random.uniform(0, math.tau)
        return centre[0] + distance * math.cos(angle), centre[1] + 0.8 * distance * math.sin(angle)

    def _obstruct(self, crop: Any, shown: Any, box: Box, background: Any) -> None:
        """A pole, a rail or a wall in front of the target, in the background's texture."""
        random, cover = self.random, np.zeros((CROP, CROP), np.uint8)
        middle = self._beside(box.centre, box.size * random.uniform(0, 0.7))
        extent = box.size * random.uniform(0.1, 1.2), box.size * random.uniform(1, 4)
        corners = cv2.boxPoints((middle, extent, random.choice((0, 90)) + random.gauss(0, 15)))
        cv2.fillConvexPoly(cover, corners.astype(np.int32), (255,))
        cv2.copyTo(self._backdrop(background, (random.random(), random.random(), 0.5)), cover, crop)
        shown[cover > 0] = 0

    def _end_image(self, crop: Any, shown: Any, box: Box, hard: bool) -> None:
        """The image ends inside the crop, and its last row or column repeats, as in the tracker's crops."""
        turns = self.random.randrange(4)
        end = (box.y + box.h, box.x + box.w, CROP - box.y, CROP - box.x)[-turns]
        edge = min(max(round(end + self.random.uniform(-0.4 * box.size * hard, 50)), 1), CROP - 1)
        turned = np.rot90(crop, turns)
        turned[edge:] = turned[edge - 1]
        np.rot90(shown, turns)[edge:] = 0

    def _as_drawn(self, box: Box) -> Box:
        left, top, right, bottom = self.margins
        return Box(box.x - left * box.w, box.y - top * box.h, box.w * (1 + left + right), box.h * (1 + top + bottom))
