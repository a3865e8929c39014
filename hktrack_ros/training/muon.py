"""Muon (Jordan et al., 2024) for convolutions: momentum, made orthogonal. torch's own takes only 2D weights."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.92


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"weight_decay": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                gradient = weight.grad.flatten(1)
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                direction = _orthogonal(gradient.lerp(momentum, _MOMENTUM))
                # Steps relative to each filter's length suit pretrained weights with batch norms folded in as well.
                lengths = weight.flatten(1).norm(dim=1, keepdim=True).clamp_min(group["least_length"])
                direction *= lengths * max(1, len(direction) / direction.shape[1]) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    direction.view(weight.shape), alpha=group["lr"]
                )


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    tall = len(matrix) > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x.T if tall else x
