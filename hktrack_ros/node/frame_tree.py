"""Moves clicked points between TF frames."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage


class FrameTree:
    """The latest transform of each frame. A robot's /tf costs a Python node much of a core, so one of these exists
    only for the moments after a click.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._links: dict[str, Any] = {}  # by child frame
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._subscriptions = [
            node.create_subscription(TFMessage, "/tf", self._take, 100),
            node.create_subscription(TFMessage, "/tf_static", self._take, latched),
        ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def moved(self, point: NDArray[np.float64], source: str, target: str) -> NDArray[np.float64] | None:
        """A point [3] of the source frame in the target frame; None while no chain joins them."""
        from_source, from_target = self._to_ancestors(source), self._to_ancestors(target)
        common = next((frame for frame in from_source if frame in from_target), None)
        if common is None:
            return None
        return (np.linalg.inv(from_target[common]) @ from_source[common] @ (*point, 1))[:3]

    def _take(self, message: TFMessage) -> None:
        self._links.update((link.child_frame_id.lstrip("/"), link) for link in message.transforms)

    def _to_ancestors(self, frame: str) -> dict[str, NDArray[np.float64]]:
        """The 4×4 matrix from a frame to itself and to each of its ancestors, the nearest first."""
        chain, matrix, frame = {}, np.eye(4), frame.lstrip("/")
        while frame not in chain:
            chain[frame] = matrix
            if link := self._links.get(frame):
                step, shift, turn = np.eye(4), link.transform.translation, link.transform.rotation
                step[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
                step[:3, 3] = shift.x, shift.y, shift.z
                matrix, frame = step @ matrix, link.header.frame_id.lstrip("/")
        return chain
