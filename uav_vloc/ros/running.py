"""A node from its start to its end."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from uav_vloc.errors import InputError
from uav_vloc.ros.executor import spin_once

_POLL_S = 0.2


class Parts(Protocol):
    def poll(self) -> None:
        """Called five times a second, from the thread that receives, even with /clock paused."""


@contextmanager
def running_node(
    name: str, build: Callable[[Node, ExitStack], Parts]
) -> Iterator[Callable[[], None]]:
    """Starts a node from the command line's arguments, and yields one short turn of its loop.

    `build` gets a stack that closes what it has opened, even if a later part cannot be.
    """
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS arguments: {error}") from error
    with ExitStack() as stack:
        stack.callback(rclpy.shutdown)
        node = Node(name, automatically_declare_parameters_from_overrides=True)
        stack.callback(node.destroy_node)
        parts = build(node, stack)
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        executor.add_node(node)

        def turn() -> None:
            due_s = time.monotonic() + _POLL_S
            while (left_s := due_s - time.monotonic()) > 0:
                spin_once(executor, node, left_s)
            executor.spin_once(0)  # for its warnings of a quality of service that does not fit
            parts.poll()

        yield turn
