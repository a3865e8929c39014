"""The training loop: resumable, on a CPU or a GPU."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from tqdm import tqdm

from hktrack_ros.tracking import InputError
from hktrack_ros.training.muon import Muon
from hktrack_ros.training.scenes import Episodes

_CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Plan:
    """All that decides the result. A run resumes only under the same plan."""

    tracker: str
    data: str  # a fingerprint
    steps: int
    batch: int = 12  # episodes of four views
    rate: float = 0.007
    trunk_rate: float = 0.0007
    seed: int = 0


def fit(
    loss: nn.Module,
    frozen: Callable[[Tensor], Tensor],
    episodes: Episodes,
    plan: Plan,
    checkpoint: Path,
    *,
    reduced: bool,
    workers: int = 0,
) -> nn.Module:
    """Train `loss.net` on what `frozen` makes of the crops, and return its running average."""
    net = loss.get_submodule("net").to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    device = next(net.parameters()).device
    average = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(1 - min(30 / plan.steps, 0.5)), use_buffers=True)
    optimisers = _optimisers(net, plan)
    parts = {"net": net, "average": average, "muon": optimisers[0], "adam": optimisers[1]}
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        if saved["plan"] != asdict(plan):
            raise InputError(f"{checkpoint} belongs to another run ({saved['plan']}); remove it or name another output")
        done = saved["steps"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    indices = range(done * plan.batch, plan.steps * plan.batch)
    batches = DataLoader(episodes, plan.batch, sampler=indices, num_workers=workers)  # type: ignore[arg-type,var-annotated]
    progress = tqdm(batches, "training", plan.steps, initial=done, unit="step", mininterval=5)
    saved_at, means = time.monotonic(), dict[str, float]()
    loss.train()
    for step, episode in enumerate(progress, done + 1):
        torch.manual_seed(plan.seed * plan.steps + step)
        features = frozen(episode.crops.flatten(0, 1))
        with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            terms = loss(features, *(label.to(device) for label in episode[1:]))
        net.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(net.parameters(), 5.0)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min(step / 50, 1.0, 0.02 + (1 - step / plan.steps) / 0.7)
            optimiser.step()
        average.update_parameters(net)
        means = {name: 0.99 * means.get(name, term.item()) + 0.01 * term.item() for name, term in terms.items()}
        progress.set_postfix(means, refresh=False)
        if time.monotonic() - saved_at > _CHECKPOINT_SECONDS or step == plan.steps:
            partial = checkpoint.with_name(checkpoint.name + ".partial")
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save({"plan": asdict(plan), "steps": step, **states}, partial)
            partial.replace(checkpoint)
            saved_at = time.monotonic()
    return average.module


def _optimisers(net: nn.Module, plan: Plan) -> tuple[Muon, torch.optim.AdamW]:
    """Muon for the matrices, Adam for the rest; the pretrained stage moves slowly."""

    def weights(pretrained: bool, matrices: bool) -> list[nn.Parameter]:
        return [
            weight
            for name, weight in net.named_parameters()
            if weight.requires_grad
            and name.startswith("late.") == pretrained
            and (weight.ndim == 4 and min(weight.shape[:2]) > 8) == matrices
        ]

    muon = Muon(
        [
            {"params": weights(False, True), "peak": plan.rate, "least_length": 0.3, "weight_decay": 0.01},
            {"params": weights(True, True), "peak": plan.trunk_rate, "least_length": 0.0},
        ]
    )
    others = [
        {"params": weights(False, False), "peak": plan.rate / 4},
        {"params": weights(True, False), "peak": plan.trunk_rate / 4},
    ]
    return muon, torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
