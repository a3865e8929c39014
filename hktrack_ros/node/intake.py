"""The camera's topics: subscriptions that match their publishers, read on a thread of their own.

The node's executor rebuilds a wait set of some thirty entities around each callback, which costs about as much as
tracking a frame. This thread waits on the camera alone, the way `rclpy.wait_for_message` does.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from hktrack_ros.node.worker import Report

_QUEUE = 4  # it is emptied at once, and only bridges moments in which another thread holds the interpreter


class _OutsideTheExecutor(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


@dataclass(frozen=True)
class Feed:
    message_type: Any
    topic: str  # resolved
    take: Callable[[Any], None]
    latched: bool = False  # whether a message published before the subscription is wanted


def matching_qos(node: Node, topic: str, latched: bool = False) -> QoSProfile:
    """Reliable, which loses no large images, unless some publisher is best effort and would not be heard."""
    offers = [publisher.qos_profile for publisher in node.get_publishers_info_by_topic(topic, no_mangle=False)]
    lossy = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
    kept = latched and offers and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    return QoSProfile(
        depth=_QUEUE,
        reliability=ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if kept else DurabilityPolicy.VOLATILE,
    )


class Intake:
    """Feeds that are ready together are taken in the order given."""

    def __init__(self, node: Node, feeds: Sequence[Feed], report: Report) -> None:
        self._node, self._feeds, self._report = node, feeds, report
        self._group, self._wake = _OutsideTheExecutor(), GuardCondition(None, None, node.context)
        self._subscriptions: dict[Feed, Any] = {}
        self._closed = False
        self.match()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def match(self) -> None:
        """Follow publishers that came, went or changed their QoS. Call it now and then, on the executor's thread."""
        for feed in self._feeds:
            qos, old = matching_qos(self._node, feed.topic, feed.latched), self._subscriptions.get(feed)
            if old is None or old.qos_profile != qos:
                self._subscriptions[feed] = self._node.create_subscription(
                    feed.message_type, feed.topic, feed.take, qos, callback_group=self._group
                )
                if old is not None:
                    self._node.destroy_subscription(old)
                self._wake.trigger()

    def close(self) -> None:
        self._closed = True
        self._wake.trigger()
        self._thread.join()
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)
        self._wake.destroy()

    def _run(self) -> None:
        while not self._closed:
            with suppress(InvalidHandle), ExitStack() as in_use:  # a subscription may just have been replaced
                subscriptions = list(self._subscriptions.values())
                entities: list[Any] = [self._node.context, self._wake, *subscriptions]
                for entity in entities:
                    in_use.enter_context(entity.handle)
                waiting = rclpy_implementation.WaitSet(len(subscriptions), 1, 0, 0, 0, 0, self._node.context.handle)
                while self._take_ready(waiting, subscriptions):
                    pass

    def _take_ready(self, waiting: Any, subscriptions: list[Any]) -> bool:
        """Waits for messages; false when woken instead."""
        waiting.clear_entities()
        waiting.add_guard_condition(self._wake.handle)
        for subscription in subscriptions:
            waiting.add_subscription(subscription.handle)
        waiting.wait(-1)
        for index, subscription in enumerate(subscriptions):
            try:
                if waiting.is_ready("subscription", index) and (
                    taken := subscription.handle.take_message(subscription.msg_type, False)
                ):
                    subscription.callback(taken[0])
            except Exception as error:
                self._report(error)
        return not waiting.is_ready("guard_condition", 0)
