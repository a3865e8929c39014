"""HKSiamFC's appearance model: Siamese correlation (Eq. 1) with a running template (Eq. 17)."""

from __future__ import annotations

import math
import threading
from typing import Any

import numpy as np

from hktrack_ros.tracking import hub
from hktrack_ros.tracking.appearance import Scores
from hktrack_ros.tracking.frame import Frame
from hktrack_ros.tracking.geometry import Box
from hktrack_ros.tracking.models.pyramid import MIDDLE, SCALES, Layout, Pyramid
from hktrack_ros.tracking.runtime import Resident, Runtime
from hktrack_ros.tracking.settings import Settings

LAYOUT = Layout(crop=225, exemplar=100, stride=8, features=29, template=11)
CHANNELS = 160
MASK = (1.0, 0.5)


class HKSiamFC:
    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self.runtime, self.layout = runtime, LAYOUT
        trunk = hub.trunk_file(settings.backbone, settings.trunk_folder)
        crop, _, _, cells, side = self.layout
        self.channels = channels = {"mobilenetv4": 160, "resnet18": 384}[settings.backbone]

        def search() -> Any:
            import torch

            from hktrack_ros.tracking.networks.siamese import SiameseSearch, TrunkEmbedding
            from hktrack_ros.tracking.networks.trunks import load_trunk

            crops = torch.zeros(SCALES, crop, crop, 3, dtype=torch.uint8)
            embedding = TrunkEmbedding(load_trunk(settings.backbone, trunk))
            return SiameseSearch(embedding), (crops, torch.zeros(channels, side, side))

        def update() -> Any:
            import torch

            from hktrack_ros.tracking.networks.siamese import TemplateUpdate

            shapes = (channels, cells, cells), (channels, side, side), (side, side), (2,), (1,)
            return TemplateUpdate(), tuple(torch.zeros(shape) for shape in shapes)

        self.search = runtime.load(search, ("hksiamfc search", self.layout, trunk))
        self.update = runtime.load(update, ("hksiamfc update", self.layout, channels), exact=True)

    def start(self, frame: Frame, box: Box, settings: Settings, cancel: threading.Event) -> _Template:
        return _Template(self, frame, box, settings)


load = HKSiamFC


class _Template:
    def __init__(self, model: HKSiamFC, frame: Frame, box: Box, settings: Settings) -> None:
        self.model, self.reach = model, model.layout.reach
        layout = model.layout
        step = layout.cells(layout.crop_grid(box), 1).area.w
        offsets = np.abs(np.arange(layout.template) - (layout.template - 1) / 2)
        across, down = (np.clip(side * MASK[0] / step / 2 + MASK[1] - offsets, 0, 1) for side in (box.w, box.h))
        self.mask = (np.outer(down, across) / (down.sum() * across.sum())).astype(np.float32)
        self.template: Resident = np.zeros((model.channels, layout.template, layout.template), np.float32)
        self.renew(self.search(frame, box, settings), box, 1.0)

    def search(self, frame: Frame, around: Box, settings: Settings) -> _Response:
        return _Response(self, frame, around, settings)

    def renew(self, response: _Response, box: Box, rate: float) -> None:
        layout, scale = self.model.layout, response.best_scale
        centre = layout.cells(response.crop_grids[scale], layout.features).to_cell(box.centre)
        (self.template,) = self.model.update(
            response.features[scale], self.template, self.mask, np.float32(centre), np.float32([rate])
        )


class _Response(Pyramid):
    def __init__(self, template: _Template, frame: Frame, around: Box, settings: Settings) -> None:
        model = template.model
        super().__init__(frame, around, model.layout, settings)
        self._template = template
        responses, self.features = model.search(self.crops, template.template)
        self.merge(model.runtime.to_host(responses), lambda peak: min(peak, 1.0))

    def layers(self) -> dict[str, Scores]:
        return {"siamese": np.minimum(self.scores, 1)}

    def learn(self, box: Box, settings: Settings) -> None:
        if settings.template_update_rate:
            self._template.renew(self, box, settings.template_update_rate)
