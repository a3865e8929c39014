"""The table of tracking settings. It feeds ROS parameters, launch arguments, the command line and the docs."""

from dataclasses import dataclass

from hktrack_ros.tracking.errors import InputError
from hktrack_ros.tracking.setting_table import Table, setting

TRACKERS = ("hksiamfc",)
_SHARE = (0.0, 1.0)


def _odd(kernel_size: int) -> int:
    if kernel_size % 2 == 0:
        raise InputError(f"kernel_size must be odd, not {kernel_size}")
    return kernel_size


@dataclass(frozen=True)
class Settings(Table):
    """Build one with `Settings.from_values`, which checks the values and applies each tracker's defaults."""

    tracker: str = setting("hksiamfc", "The appearance model.", choices=TRACKERS, live=False)
    device: str = setting(
        "auto", "Where the network runs; auto takes a GPU if there is one.", choices=("auto", "cpu", "cuda"), live=False
    )
    threads: int = setting(1, "CPU threads for the network.", limits=(1, 256), live=False)
    precision: str = setting(
        "auto",
        "auto uses 16-bit arithmetic where the processor has it; fp32 never does.",
        choices=("auto", "fp32"),
        live=False,
    )
    weights: str = setting("", "A weights file to use in place of the tracker's own.", live=False)
    max_rate: float = setting(0.0, "The most frames tracked per second; 0 for no limit.", limits=(0, 10000))
    max_targets: int = setting(16, "The most targets tracked at once.", limits=(1, 64))

    lambda_: float = setting(1.0, "The motion prior's σ is √(w·h) / lambda.", limits=(0.01, 100))
    kernel_size: int = setting(
        9, "The colour map's Gaussian filter, in pixels of a 255 px crop; odd.", limits=(1, 255), refine=_odd
    )
    template_update_rate: float = setting(0.01, "How much of the adaptive template one frame renews.", limits=_SHARE)
    object_update_rate: float = setting(0.04, "How much of the object's histogram one frame renews.", limits=_SHARE)
    background_update_rate: float = setting(
        0.04, "How much of the background's histogram one frame renews.", limits=_SHARE
    )
