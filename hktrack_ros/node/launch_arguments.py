"""From launch arguments to the nodes' parameters, remappings and options.

`ros2 launch` runs under the system's Python, which may lack the tracker's libraries. So this imports none of them:
the settings' names come from launch/settings.yaml, which is generated from the table, and the node checks the values.
"""

from __future__ import annotations

import difflib
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

# ROS merges sections of one name across files and applies them in order of first appearance. Under `/**`, arguments
# would lose to a file's later `/tracker`; under a name that no file uses, they come last.
_LAST_SECTION = "/**/**/tracker"
_COMMON = {
    "namespace": "The node's namespace; give each camera its own.",
    "params_file": "A YAML file of settings; the other arguments override it.",
    "rviz": "true also starts rviz2.",
    "fixed_frame": "rviz2's fixed frame, if it is not base_link.",
}
TRACKER_ARGUMENTS = {
    "image": "The image topic.",
    "camera_info": "The camera info topic, if it does not lie beside the image.",
    "depth": "A depth topic that is registered to the image.",
    "use_sim_time": "true follows /clock.",
    **_COMMON,
}
PLAYER_ARGUMENTS = {
    "bag": "The bag to play: an MCAP, sqlite3 or ROS 1 file, or a recorder's folder.",
    "output": "The bag to record the results in; it must not exist yet.",
    "topic": "The bag's image topic, if it has several.",
    "camera_info": "The bag's camera info topic, if it does not lie beside the image.",
    "depth": "The bag's registered depth topic.",
    "rate": "The speed of play, 1 if left out; 0 for as fast as the node answers.",
    "lockstep": "false plays on without waiting for each frame's result, as a camera does.",
}
REPLAY_ARGUMENTS = PLAYER_ARGUMENTS | _COMMON


class Arguments:
    """What was given, among a launch file's own arguments and the settings. An empty value counts as left out."""

    def __init__(self, own: Mapping[str, str], share: Path) -> None:
        self._settings = yaml.safe_load((share / "launch" / "settings.yaml").read_bytes())
        self.descriptions: dict[str, str] = {**own, **self._settings}
        self.given: dict[str, str] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix="hktrack_launch_")

    def read(self, configurations: Mapping[str, str]) -> None:
        self.given = {name: value for name in self.descriptions if (value := configurations.get(name, "").strip())}

    def refuse_unknown(self, typed: Iterable[str]) -> None:
        """`ros2 launch` itself ignores a `name:=value` that it does not know."""
        for name in (argument.partition(":=")[0] for argument in typed):
            if name not in self.descriptions and not name.startswith("launch-prefix"):
                near = difflib.get_close_matches(name.lower(), self.descriptions, n=1)
                raise ValueError(f"unknown argument {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))

    def flag(self, name: str) -> bool:
        value = self.given.get(name, "false").lower()
        if value not in ("true", "false", "1", "0"):
            raise ValueError(f"{name} must be true or false, not {self.given[name]!r}")
        return value in ("true", "1")

    def files(self, values: Mapping[str, str | bool]) -> list[Path]:
        """The node's parameter files: the user's, then one with `values` that lasts as long as this object."""
        paths = [Path(self.given["params_file"]).expanduser()] if "params_file" in self.given else []
        if paths and not paths[0].is_file():  # launch_ros would only warn, and run on the defaults
            raise ValueError(f"params_file {paths[0]} does not exist")
        if values:
            paths.append(Path(self._scratch.name, "arguments.yaml"))
            paths[-1].write_text(yaml.safe_dump({_LAST_SECTION: {"ros__parameters": dict(values)}}), encoding="utf-8")
        return paths

    def parameters(self) -> dict[str, str | bool]:
        clock = {"use_sim_time": self.flag("use_sim_time")} if "use_sim_time" in self.given else {}
        return {**{name: value for name, value in self.given.items() if name in self._settings}, **clock}

    def remappings(self) -> list[tuple[str, str]]:
        return [(name, self.given[name]) for name in ("image", "camera_info", "depth") if name in self.given]

    def player_options(self) -> list[str]:
        if "bag" not in self.given:
            raise ValueError("name the bag to play with bag:=PATH")
        given = {"output": f"{Path(self.given['bag']).stem}_tracked.mcap"} | self.given
        return [f"--{name}={value}" for name, value in given.items() if name in PLAYER_ARGUMENTS]
