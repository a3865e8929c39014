"""HKSiamFC's networks: the embedding φ, the response (Eq. 1) and the template's update (Eq. 17)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hktrack_ros.tracking.networks.layers import correlate, window


class TrunkEmbedding(nn.Module):
    """Both stages of an ImageNet trunk at stride 8, each less its mean over the crop, at unit length per cell."""

    gain, offset = 1.0, 0.0

    def __init__(self, trunk: nn.Sequential) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, crops: Tensor) -> Tensor:
        """BGR crops [N, 16n + 1, 16n + 1, 3] to features [N, C, 2n + 1, 2n + 1]."""
        fine = self.trunk[0](crops)
        coarse = F.interpolate(self.trunk[1](fine), fine.shape[-2:], mode="bilinear", align_corners=True)
        stages = [F.normalize(stage - stage.mean((2, 3), keepdim=True), dim=1) for stage in (fine, coarse)]
        return torch.cat(stages, 1) * 0.5**0.5


class SiameseSearch(nn.Module):
    def __init__(self, embedding: nn.Module) -> None:
        super().__init__()
        self.embedding = embedding

    def forward(self, crops: Tensor, template: Tensor) -> tuple[Tensor, Tensor]:
        """Crops [scales, S, S, 3] and a template [C, T, T] to responses [scales, R, R] and the crops' features."""
        features = self.embedding(crops)
        return correlate(features, template), features


class TemplateUpdate(nn.Module):
    def forward(self, features: Tensor, template: Tensor, mask: Tensor, centre: Tensor, rate: Tensor) -> tuple[Tensor]:
        """Eq. 17, with the new template read at `centre` (column, row) of features [C, H, W] under a mask [T, T]."""
        return ((1 - rate) * template + rate * mask * window(features, centre, int(template.shape[-1])),)
