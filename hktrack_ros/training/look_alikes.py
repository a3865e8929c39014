"""For each training object, the others that an ImageNet trunk finds most like it."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from hktrack_ros.training.objects import Collection, Sprite

_NEIGHBOURS = 12
_SIDE = 64
_BATCH = 256


@torch.no_grad()
def find_look_alikes(collection: Collection, trunk: nn.Module) -> None:
    things = collection.things
    described = []
    for start in range(0, len(things), _BATCH):
        crops = np.stack([_on_grey(thing.sprites[0]) for thing in things[start : start + _BATCH]])
        described.append(F.adaptive_avg_pool2d(trunk(torch.from_numpy(crops)), 2).flatten(1))
    features = torch.cat(described)
    features = F.normalize(features - features.mean(0))
    shapes = torch.tensor([thing.sprites[0].box[2] / thing.sprites[0].box[3] for thing in things]).log()
    for start in range(0, len(things), _BATCH):
        rows = slice(start, start + _BATCH)
        likeness = features[rows] @ features.T - 0.3 * (shapes[rows, None] - shapes).abs()
        nearest = likeness.topk(min(_NEIGHBOURS + 1, len(things))).indices.tolist()
        for index, others in enumerate(nearest, start):
            things[index].look_alikes = [other for other in others if other != index]


def _on_grey(sprite: Sprite) -> Any:
    x, y, w, h = sprite.box
    patch = cv2.resize(sprite.pixels[y : y + h, x : x + w], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return np.where(patch[..., 3:] > 127, patch[..., :3], np.uint8(120))
