"""The bond by which nav2_lifecycle_manager knows that a node it activated is alive."""

from __future__ import annotations

from contextlib import ExitStack

from rclpy.node import Node
from rclpy.parameter import Parameter

_HEARTBEAT_PERIOD, _HEARTBEAT_TIMEOUT = 0.25, 4.0  # seconds; each heartbeat wakes an otherwise idle node


def keep_bond(node: Node, held: ExitStack) -> bool:
    """Keep a bond until `held` is closed; false if bondpy is not installed. Without a manager it lapses silently."""
    try:
        from bondpy.bondpy import Bond
    except ImportError:
        return False
    # bondpy leaves its topics and a parameter behind on its node, so each bond gets a hidden node of its own.
    host = Node(
        f"_{node.get_name()}_bond",
        context=node.context,
        namespace=node.get_namespace(),
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
        parameter_overrides=[Parameter("start_type_description_service", value=False)],  # rclpy never frees it
    )
    held.callback(host.destroy_node)
    assert node.executor is not None
    node.executor.add_node(host)
    held.callback(node.executor.remove_node, host)
    bond = Bond(host, node.resolve_topic_name("bond"), node.get_name())
    bond.heartbeat_period, bond.heartbeat_timeout = _HEARTBEAT_PERIOD, _HEARTBEAT_TIMEOUT
    bond.start()
    held.callback(bond.shutdown)
    held.callback(bond.break_bond)
    return True
