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
    backbone: str = setting("mobilenetv4", "The ImageNet trunk.", choices=("mobilenetv4", "resnet18"), live=False)
    trunk_folder: str = setting("", "A folder filled by `hktrack weights`, in place of the hub.", live=False)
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

    use_colour: bool = setting(True, "Whether the colour prior applies. It turns itself off on grey images.")
    colour_strength: float = setting(0.6, "The colour prior is 1 - strength + strength × likelihood.", limits=_SHARE)
    colour_box_mean: bool = setting(True, "Whether a place scores the mean colour likelihood of a box around it.")
    colour_bins: int = setting(16, "Histogram bins per channel.", limits=(2, 32), live=False)
    colour_resolution: int = setting(64, "The side of the colour map, in pixels.", limits=(16, 255))
    histogram_regulariser: float = setting(1e-3, "The λ of HKSiamFC's Eq. 8.", limits=(1e-9, 1))

    use_kalman: bool = setting(True, "Whether the Kalman prediction places the search and the motion prior applies.")
    motion_strength: float = setting(0.5, "The motion prior is 1 - strength + strength × likelihood.", limits=_SHARE)
    agility: float = setting(4.0, "Process noise: how far the speed drifts in a second, in √(w·h)/s.", limits=(0, 1000))

    scale_step: float = setting(1.04, "The ratio between the three scales searched.", limits=(1, 2))
    scale_penalty: float = setting(0.99, "The factor on the response of a changed scale.", limits=_SHARE)
    size_rate: float = setting(0.6, "How much of a measured change of size one frame takes.", limits=_SHARE)

    keep_confidence: float = setting(0.1, "Below this a tracked target is uncertain; 0 for never.", limits=_SHARE)
    resume_confidence: float = setting(0.15, "From this on an uncertain target is tracked again.", limits=_SHARE)
    found_confidence: float = setting(0.3, "What a candidate for a lost target must hold.", limits=_SHARE)
    learn_confidence: float = setting(0.15, "Below this nothing is learned.", limits=_SHARE)
    coast_time: float = setting(1.0, "Seconds of uncertainty after which a target is lost.", limits=(0, 3600))
    verify_time: float = setting(0.1, "Seconds for which a candidate must hold to be taken.", limits=(0, 60))
