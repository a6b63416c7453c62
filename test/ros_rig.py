"""Runs a node and a peer that talks to it, in a network namespace with loopback only.

pytest's own process never joins a ROS graph: it calls the peer's methods over a pipe.
"""

import os
import pkgutil
import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import NavSatFix
from std_srvs.srv import Trigger

NODE = (sys.executable, "-m", "uav_vloc.ros.localizer_node")
TRACKER = (sys.executable, "-m", "uav_vloc.ros.tracker_node")
_PREPARE = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
ISOLATED = ("unshare", "--map-root-user", "--net", "--mount", "sh", "-c", _PREPARE, "sh")
# On the default transport a busy machine loses messages that are sent beside a raw frame.
ROOMY = {
    "FASTRTPS_DEFAULT_PROFILES_FILE": str(
        Path(__file__).resolve().parents[1] / "config/fastdds_large_images.xml"
    )
}
RELIABLE = {"depth": 100}
BEST_EFFORT = {"depth": 100, "reliability": ReliabilityPolicy.BEST_EFFORT}
LATCHED = {"depth": 1, "durability": DurabilityPolicy.TRANSIENT_LOCAL}
_PATIENCE_S = 60  # only a failing test waits this long


class Peer:
    """The rest of the robot. It lives in the namespace, and so does the node that it starts."""

    def __init__(self):
        rclpy.init()
        self._node = rclpy.create_node("peer")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._publishers, self._clients = {}, {}
        self._heard, self._heard_s = defaultdict(list), defaultdict(list)
        self._process, self._log = None, Path(os.environ["ROS_LOG_DIR"]) / "node.txt"
        self._beside = None
        threading.Thread(target=self._spin, daemon=True).start()

    def _spin(self):
        while True:
            with suppress(InvalidHandle):  # `advertise` has replaced a publisher meanwhile
                self._executor.spin()

    def start(self, *arguments, command=NODE):
        self._log.write_text("")
        self._process = self._spawn(command, arguments)

    def start_beside(self, *arguments, command=NODE):
        """Starts a second node, which prints to the same log. Returns its pid."""
        self._beside = self._spawn(command, arguments)
        return self._beside.pid

    def finish_beside(self, number):
        beside, self._beside = self._beside, None
        beside.send_signal(number)
        return beside.wait(_PATIENCE_S)

    def _spawn(self, command, arguments):
        with self._log.open("a") as log:
            return subprocess.Popen(
                [*command, "--ros-args", *arguments], stdout=log, stderr=log, cwd=self._log.parent
            )

    def connect(self, namespace=""):
        """Listens to the node, and returns once messages flow both ways."""
        self.listen(f"{namespace}/localizer/fix", NavSatFix)
        self.listen(f"{namespace}/localizer/odometry", Odometry)
        self.listen("/diagnostics", DiagnosticArray)
        self._wait(lambda: self._heard["diagnostics"], "diagnostics")

    def listen(self, topic, kind, qos=RELIABLE, raw=False):
        """What is heard is filed under the last part of the topic's name."""
        name = topic.rpartition("/")[2]

        def hear(message):
            self._heard_s[name].append(time.monotonic())
            self._heard[name].append(message)

        self._node.create_subscription(_class(kind), topic, hear, QoSProfile(**qos), raw=raw)
        self._wait(lambda: self._node.count_publishers(topic), f"a publisher of {topic}")

    def advertise(self, topic, kind, qos=RELIABLE):
        if topic in self._publishers:
            self._node.destroy_publisher(self._publishers[topic])
        self._publishers[topic] = self._node.create_publisher(
            _class(kind), topic, QoSProfile(**qos)
        )

    def publish(self, messages):
        for topic, message in messages:
            self._publishers[topic].publish(message)

    def play(self, schedule):
        """Publishes each (time_s, topic, message) on time; a Path holds a serialised message.

        Returns when time 0 was, on the monotonic clock.
        """
        loaded = [(*head, m.read_bytes() if isinstance(m, Path) else m) for *head, m in schedule]
        zero_s, before_s = time.monotonic() - loaded[0][0], time.process_time()
        for time_s, topic, message in loaded:
            time.sleep(max(0, zero_s + time_s - time.monotonic()))
            self._publishers[topic].publish(message)
        self._play_cpu_s = time.process_time() - before_s
        return zero_s

    def play_cpu_s(self):
        """What the last `play` cost this process, with hearing the answers."""
        return self._play_cpu_s

    def trigger(self, service):
        if service not in self._clients:
            self._clients[service] = self._node.create_client(Trigger, service)
        client = self._clients[service]
        self._wait(client.service_is_ready, service)
        reply = client.call_async(Trigger.Request())
        self._wait(reply.done, f"a reply from {service}")
        return reply.result()

    def subscriber_count(self, topic):
        return self._publishers[topic].get_subscription_count()

    def wait_for_subscribers(self):
        for topic, publisher in self._publishers.items():
            self._wait(publisher.get_subscription_count, f"a subscriber to {topic}")

    def is_heard_reliably(self, topic):
        offers = self._node.get_subscriptions_info_by_topic(topic)
        return [info.qos_profile.reliability for info in offers] == [ReliabilityPolicy.RELIABLE]

    def names_of(self, node):
        """The types of what a node publishes, reads and serves, by name."""
        graph = self._node
        asked = (
            graph.get_publisher_names_and_types_by_node,
            graph.get_subscriber_names_and_types_by_node,
            graph.get_service_names_and_types_by_node,
        )
        return {name: types[0] for ask in asked for name, types in ask(node, "/")}

    def call_while_streaming(self, messages, function, *arguments):
        """Calls "module:function" in the namespace, sending these at 20 Hz with fresh stamps."""
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(pkgutil.resolve_name(function), *arguments)
            while not result.done():
                for _, message in messages:
                    message.header.stamp = self._node.get_clock().now().to_msg()
                self.publish(messages)
                time.sleep(0.05)
        return result.result()

    def publisher_count(self, topic):
        return self._node.count_publishers(topic)

    def heard(self, name, skip=0):
        return self._heard[name][skip:]

    def drain(self, name):
        """What has been heard since the last call, each message after its time."""
        count = len(self._heard[name])
        taken = list(zip(self._heard_s[name][:count], self._heard[name][:count], strict=True))
        del self._heard_s[name][:count], self._heard[name][:count]
        return taken

    def heard_s(self, name):
        """When each message came, on the monotonic clock."""
        return list(self._heard_s[name])

    def pid(self):
        return self._process.pid

    def finish(self, *signals):
        """Sends the node these signals. Returns its exit status and all that it printed."""
        for number in signals:
            self._process.send_signal(number)
        return self._process.wait(_PATIENCE_S), self.printed()

    def printed(self):
        return self._log.read_text()

    def check_running(self):
        for process in filter(None, (self._process, self._beside)):
            assert process.poll() is None, f"the node has ended:\n{self.printed()}"

    def close(self):
        for process in filter(None, (self._process, self._beside)):
            process.kill()
            process.wait()

    def _wait(self, condition, what):
        wait_for(self, condition, what)


def _class(kind):
    """A message type that only the peer can import is named, as in "tf2_msgs.msg:TFMessage"."""
    return pkgutil.resolve_name(kind) if isinstance(kind, str) else kind


def wait_for(peer, condition, what):
    """The first true value that `condition` returns."""
    deadline_s = time.monotonic() + _PATIENCE_S
    while not (value := condition()):
        peer.check_running()
        assert time.monotonic() < deadline_s, f"no sign of {what}:\n{peer.printed()}"
        time.sleep(0.03)
    return value


def report(peer, **wanted):
    """The next diagnostics with these values, as a dict that also holds level and message."""
    seen = len(peer.heard_s("diagnostics"))

    def find():
        reports = map(values_of, peer.heard("diagnostics", seen))
        return next((values for values in reports if wanted.items() <= values.items()), None)

    return wait_for(peer, find, f"diagnostics with {wanted}")


def values_of(diagnostic_array):
    (status,) = diagnostic_array.status
    values = {pair.key: pair.value for pair in status.values}
    return values | {"level": status.level, "message": status.message}


def can_isolate():
    return shutil.which("unshare") and not subprocess.run([*ISOLATED, "true"]).returncode


class _RemotePeer:
    def __init__(self, pipe):
        self._pipe = pipe

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._pipe.send((name, arguments, options))
            result = self._pipe.recv()
            if isinstance(result, Exception):
                raise result
            return result

        return call


@contextmanager
def isolated_peer(folder, **environment):
    """Yields a stand-in with the methods of Peer."""
    environment = {
        **{k: v for k, v in os.environ.items() if not k.startswith(("ROS_", "FAST"))},
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOG_DIR": str(folder),
        "ROS_PYTHON_CHECK_FIELDS": "1",  # or a number of the wrong type is corrupted silently
        **environment,
    }
    ours, theirs = Pipe()
    command = [*ISOLATED, sys.executable, __file__, str(theirs.fileno())]
    with subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()]), ours:
        theirs.close()
        yield _RemotePeer(ours)


def _serve(pipe):
    peer = Peer()
    try:
        while True:
            name, arguments, options = pipe.recv()
            try:
                result = getattr(peer, name)(*arguments, **options)
            except Exception as error:
                result = AssertionError(f"{name}: {type(error).__name__}: {error}")
            pipe.send(result)
    finally:  # the pipe has closed
        peer.close()
        os._exit(0)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
