"""ImageNet trunks over their hub files, with batch norms folded away.

A trunk is a sequence of two stages on uint8 BGR crops [N, H, W, 3]. MobileNetV4 and ResNet-18 give strides 8 and 16,
with cell i centred on pixel stride·i. VGG-16 gives stride 4 twice, with cell i over pixels 4i to 4i + 3.
"""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from hktrack_ros.tracking.networks.checkpoints import Tensors, checkpoint
from hktrack_ros.tracking.networks.layers import Residual, convolution, folded, planes


class _Standardise(nn.Module):
    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.406, 0.456, 0.485]).view(3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / (255 * torch.tensor([0.225, 0.224, 0.229]).view(3, 1, 1)), persistent=False)

    def forward(self, crops: Tensor) -> Tensor:
        return (planes(crops) - self.mean) * self.gain


def _stem(weight: Tensor, bias: Tensor, stride: int) -> list[nn.Module]:
    return [_Standardise(), convolution(weight.flip(1), bias, stride), nn.ReLU()]  # trained on RGB, fed BGR


def _mobilenetv4(tensors: Tensors) -> nn.Sequential:
    early = _stem(*folded(tensors, "conv_stem", "bn1"), stride=2)
    for block, stride in (("0.0", 2), ("0.1", 1), ("1.0", 2), ("1.1", 1)):
        early += [convolution(*folded(tensors, f"blocks.{block}.conv", f"blocks.{block}.bn1"), stride), nn.ReLU()]
    late = [_inverted_bottleneck(tensors, f"blocks.2.{index}", 1 if index else 2) for index in range(6)]
    return nn.Sequential(nn.Sequential(*early), nn.Sequential(*late))


def _inverted_bottleneck(tensors: Tensors, block: str, stride: int) -> nn.Module:
    layers: list[nn.Module] = []
    for part in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
        if part.startswith("pw") or f"{block}.{part}.conv.weight" in tensors:
            weight, bias = folded(tensors, f"{block}.{part}.conv", f"{block}.{part}.bn")
            groups = len(weight) if part.startswith("dw") else 1
            layers.append(convolution(weight, bias, stride if part == "dw_mid" else 1, groups))
            if part in ("pw_exp", "dw_mid"):
                layers.append(nn.ReLU())
    return Residual(*layers) if stride == 1 else nn.Sequential(*layers)


class _BasicBlock(nn.Module):
    def __init__(self, tensors: Tensors, block: str, stride: int) -> None:
        super().__init__()
        self.first = convolution(*folded(tensors, f"{block}.conv1", f"{block}.bn1"), stride)
        self.second = convolution(*folded(tensors, f"{block}.conv2", f"{block}.bn2"))
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            self.shortcut = convolution(*folded(tensors, f"{block}.downsample.0", f"{block}.downsample.1"), stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


def _resnet18(tensors: Tensors) -> nn.Sequential:
    def layer(number: int, stride: int) -> list[nn.Module]:
        return [_BasicBlock(tensors, f"layer{number}.0", stride), _BasicBlock(tensors, f"layer{number}.1", 1)]

    stem = _stem(*folded(tensors, "conv1", "bn1"), stride=2)
    early = nn.Sequential(*stem, nn.MaxPool2d(3, 2, 1), *layer(1, 1), *layer(2, 2))
    return nn.Sequential(early, nn.Sequential(*layer(3, 2)))


def _vgg16(tensors: Tensors) -> nn.Sequential:
    """TFnet's backbone: blocks 1 to 3, then block 4, without the third and fourth pooling."""

    def block(*indices: int) -> list[nn.Module]:
        layers = [convolution(tensors[f"features.{i}.weight"], tensors[f"features.{i}.bias"]) for i in indices]
        return [module for layer in layers for module in (layer, nn.ReLU())]

    first = [*_stem(tensors["features.0.weight"], tensors["features.0.bias"], stride=1), *block(2)]
    early = nn.Sequential(*first, nn.MaxPool2d(2), *block(5, 7), nn.MaxPool2d(2), *block(10, 12, 14))
    return nn.Sequential(early, nn.Sequential(*block(17, 19, 21)))


def load_trunk(name: str, path: Path) -> nn.Sequential:
    build = {"mobilenetv4": _mobilenetv4, "resnet18": _resnet18, "vgg16": _vgg16}[name]
    with checkpoint(path, name, prefix="features." if name == "vgg16" else "") as tensors:
        return build(tensors).eval().requires_grad_(False)
