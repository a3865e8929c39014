"""What both launch files are made of."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from hktrack_ros.node.launch_arguments import Arguments
from launch import LaunchDescription  # type: ignore[attr-defined]

PACKAGE = "hktrack_ros"
_SHARE = Path(get_package_share_directory(PACKAGE))


def describe(file: str, own: Mapping[str, str], actions: Callable[[Arguments], list[Any]]) -> Any:
    arguments = Arguments(own, _SHARE)

    def start(context: Any) -> list[Any]:
        if any(Path(word).name == Path(file).name for word in sys.argv):  # else they are an including file's
            arguments.refuse_unknown(context.argv)
        arguments.read(context.launch_configurations)
        return actions(arguments)

    declared = [
        DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments.descriptions.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def node(executable: str, arguments: Arguments, package: str = PACKAGE, /, **options: Any) -> Any:
    namespace = arguments.given.get("namespace", "")
    return Node(package=package, executable=executable, namespace=namespace, output="screen", **options)


def tracker(arguments: Arguments, values: Mapping[str, str | bool], **options: Any) -> list[Any]:
    """The tracker node, and rviz2 if it is asked for."""
    actions = [node("tracker_node", arguments, name="tracker", parameters=arguments.files(values), **options)]
    if arguments.flag("rviz"):
        view = ["-d", str(_SHARE / "config" / "tracker.rviz"), "-f", arguments.given.get("fixed_frame", "base_link")]
        clock = {"use_sim_time": values.get("use_sim_time", False)}
        actions.append(node("rviz2", arguments, "rviz2", arguments=view, parameters=[clock]))
    return actions


def end_with(event: Any, _: Any) -> Any:
    """An `on_exit` that ends the launch, with a failure if the process failed."""
    if event.returncode > 0:
        raise RuntimeError(f"{event.process_name} failed; the reason is above")
    return Shutdown()
