"""How every executable starts and ends."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PATIENCE = 30  # seconds; signals are ignored while closing, so an alarm ends a close that hangs


def executable(name: str) -> Path:
    from ament_index_python import get_package_prefix

    return Path(get_package_prefix("hktrack_ros"), "lib", "hktrack_ros", name)


def send_large_images_whole() -> None:
    """Before rclpy starts: our Fast DDS profile for this process and its children, unless the user has one."""
    from ament_index_python import get_package_share_directory

    profile = Path(get_package_share_directory("hktrack_ros"), "config", "large_images.xml")
    if "FASTDDS_DEFAULT_PROFILES_FILE" not in os.environ:
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))


def run(module_name: str, *, camera: bool = False) -> None:
    """Call a module's `main(held)` with rclpy up, then close `held`. Ctrl-C at any moment ends it cleanly.

    `camera` says that the process stands in for one.
    """
    on_signals(lambda *_: os._exit(0))  # nothing is held yet, and an interrupted import of torch can abort
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        sys.exit(f"{sys.executable} cannot import {error.name}: activate the virtual environment (see docs/install.md)")
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from hktrack_ros.tracking import InputError

    if camera:
        send_large_images_whole()
    with ExitStack() as held:
        # rclpy's own handlers would shut DDS down under the threads that still publish.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        held.callback(rclpy.shutdown)
        try:
            on_signals(_interrupt)
            module.main(held)
        except KeyboardInterrupt:
            pass
        except InputError as error:
            sys.exit(f"error: {error}")
        except Exception:
            if not interrupted():
                raise
        finally:
            on_signals(signal.SIG_IGN)
            signal.alarm(_PATIENCE)


def interrupted() -> bool:
    """Whether Ctrl-C has come. Within rclpy's bindings, its KeyboardInterrupt turns into another error."""
    return signal.getsignal(signal.SIGINT) == signal.SIG_IGN


def _interrupt(*_: object) -> None:
    on_signals(signal.SIG_IGN)  # a terminal and ros2 launch each send one
    raise KeyboardInterrupt


def on_signals(handler: object) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)  # type: ignore[arg-type]
