"""An operator's ways to reach the tracker: a mark, and a ground station behind an autopilot."""

import os
import tty
from contextlib import contextmanager

import ros_messages as make
from autopilot_support import until
from fake_ardupilot import FakeArduPilot
from geometry_msgs.msg import Point32, Polygon, PolygonStamped
from pymavlink.dialects.v20 import ardupilotmega as dialect

RECTANGLE, STOP, DENIED = 2005, 2010, 2


def mark(stamp_s, box_px):
    x, y, w, h = map(float, box_px)
    corners = [Point32(x=x, y=y), Point32(x=x + w, y=y + h)]
    return PolygonStamped(header=make.header(stamp_s), polygon=Polygon(points=corners))


class Station:
    def __init__(self, fake, address):
        self.fake, self.address, self.codec = fake, address, dialect.MAVLink(fake, 255, 190)

    def send(self, number, *parameters, to=(7, 100)):
        self.codec.command_long_send(*to, number, 0, *parameters, *[0] * (7 - len(parameters)))

    def command(self, number, *parameters, **options):
        """The result in the next acknowledgement, which must be of this command and for us."""
        acks = self.fake.heard["COMMAND_ACK"]
        seen = len(acks)
        self.send(number, *parameters, **options)
        until(lambda: acks[seen:], "an acknowledgement")
        _, ack = acks[seen]
        assert (ack.command, ack.target_system, ack.target_component) == (number, 255, 190)
        return ack.result

    def last(self, kind):
        heard = self.fake.heard[f"CAMERA_TRACKING_{kind}_STATUS"]
        until(lambda: heard, kind)
        return heard[-1][1]


@contextmanager
def ground_station(**options):
    """Over a pseudo-terminal, so that no network is touched."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    fake = FakeArduPilot(ours, **options)
    try:
        yield Station(fake, os.ttyname(theirs))
    finally:
        fake.stop()
        os.close(ours)
        os.close(theirs)
