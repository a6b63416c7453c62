"""The ArduPilot link against a fake autopilot, over each transport. A run returns what it saw."""

import os
import socket
import time
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

from autopilot_support import answer, job_at, lost, new_inbox, unconfirmed, until
from fake_ardupilot import FakeArduPilot

from uav_vloc.autopilot.ardupilot import ArduPilotLink
from uav_vloc.autopilot.settings import AutopilotSettings
from uav_vloc.localize.types import Refusal
from uav_vloc.recordings.live.feed import Feed


def all_runs(folder):
    """Side by side, since they mostly wait."""
    runs = [flight_over_udp, odd_answers, serial_cable, tcp_reboot]
    runs += [listening, wrong_receiver, two_vehicles]
    with ThreadPoolExecutor(len(runs)) as pool:
        futures = {run.__name__: pool.submit(run, folder) for run in runs}
    return {name: future.result() for name, future in futures.items()}


def udp(port, to_port=None):
    """The namespace is ours alone, so any port is free."""
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.bind(("127.0.0.1", port))
    if to_port:
        sock.connect(("127.0.0.1", to_port))
    return sock


def packets(fake, kind, skip=0):
    return [SimpleNamespace(came_s=s, **m.to_dict()) for s, m in fake.heard[kind][skip:]]


def _open(address, **settings):
    inbox = new_inbox()
    settings = AutopilotSettings(autopilot="ardupilot", mavlink_address=address, **settings)
    return closing(ArduPilotLink(settings, Feed(inbox), time.time)), inbox


def _reach(link, state):
    """The link's problems, once it is in this state."""

    def reached():
        values, problems = link.status()
        return values["autopilot_link"] == state and [problems]

    return until(reached, state)[0]


def _fly(link, fake, count, make):
    """Answers frames 60 ms late, until so many more GPS_INPUTs have come. Returns those."""
    skip = len(fake.heard["GPS_INPUT"]) + 1  # one may be on its way

    def enough():
        if make:
            link.send(make(time.time() - 0.06))
        time.sleep(0.02)
        return len(fake.heard["GPS_INPUT"]) >= skip + count

    until(enough, "GPS_INPUT")
    return packets(fake, "GPS_INPUT", skip)


def _fresh_job(inbox, *names):
    stamp_s = time.time()

    def heard():
        sources = inbox.sources()
        return all(name in sources and (sources[name].stamp_s or 0) > stamp_s for name in names)

    until(heard, names)
    return job_at(inbox, stamp_s)


def flight_over_udp(_):
    opened, inbox = _open("udpin:127.0.0.1:14001")
    with opened as link, udp(14101, 14001) as sock:
        seen = SimpleNamespace(alone=_reach(link, "silent"), zero_s=time.time())
        fake = FakeArduPilot(sock.fileno())
        seen.connected = _reach(link, "connected")
        seen.searching = _fly(link, fake, 2, unconfirmed)
        seen.flying = _fly(link, fake, 16, lambda s: answer(s, s - seen.zero_s))
        seen.status, seen.stopped_s = link.status(), time.time()
        seen.stopped = _fly(link, fake, 5, None)
        seen.stopped_status = link.status()
        seen.job = _fresh_job(inbox, "attitude", "height", "velocity", "gimbal", "gnss")
        fake.stop()
    seen.heard = {kind: packets(fake, kind) for kind in list(fake.heard)}
    seen.senders = {(m.get_srcSystem(), m.get_srcComponent()) for _, m in fake.heard["GPS_INPUT"]}
    return seen


def odd_answers(_):
    """What goes out, by name and by fix type, when each follows a good answer."""
    opened, _ = _open("udpin:127.0.0.1:14007")
    with opened as link, udp(14107, 14007) as sock:
        fake, seen = FakeArduPilot(sock.fileno()), {}
        _reach(link, "connected")

        def out_of_order(time_s):
            link.send(answer(time_s))
            return lost(time_s - 0.1, Refusal.OUT_OF_ORDER)

        for name, make in {
            "lost": lost,
            "nan": lambda s: answer(s, lon_deg=float("nan")),
            "no velocity": lambda s: answer(s, resets=1, velocity_enu_m_s=None),
            "no height": lambda s: answer(s, resets=1, height_agl_m=None, height_amsl_m=None),
            "future": lambda s: answer(s + 60),
            "out of order": out_of_order,
            "reset": None,
        }.items():
            link.reset()
            link.send(answer(time.time()))
            link.send(make(time.time())) if make else link.reset()
            last = _fly(link, fake, 1, make)[-1]
            seen[name] = (link.status()[0]["autopilot_output"], last.fix_type)
        fake.stop()
    return seen


def serial_cable(folder):
    """Plugged in late, pulled out, and plugged in again."""
    device, seen = folder / "ttyACM0", SimpleNamespace(broken=[], sent=[], jobs=[])
    opened, inbox = _open(str(device), ardupilot_gps=1, ardupilot_gps_delay_ms=100)
    with opened as link:
        for _ in range(2):
            seen.broken.append(_reach(link, "broken"))
            master, slave = os.openpty()
            tty.setraw(slave)
            device.symlink_to(os.ttyname(slave))
            fake = FakeArduPilot(master, mavlink_gps=1)
            fake.range_cm = 5000
            _reach(link, "connected")
            fake.write(b"\xfd\x09 noise \xfe")
            _fresh_job(inbox, "height")
            seen.sent += _fly(link, fake, 2, lambda s: answer(s, height_amsl_m=None))
            seen.jobs.append(_fresh_job(inbox, "attitude", "height", "gnss"))
            fake.stop()
            device.unlink()
            os.close(master)
            os.close(slave)
    return seen


def tcp_reboot(_):
    with socket.create_server(("127.0.0.1", 14002)) as server:
        opened, inbox = _open("tcp:127.0.0.1:14002")
        with opened as link:
            with server.accept()[0] as sock:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                fake = FakeArduPilot(sock.fileno())
                _fresh_job(inbox, "attitude")
                fake.reboot()
                time.sleep(0.1)
                _fresh_job(inbox, "attitude")
                seen = SimpleNamespace(job=_fresh_job(inbox, "attitude", "height"))
                fake.stop()
            server.close()
            seen.broken = _reach(link, "broken")
    return seen


def listening(_):
    with udp(14003) as sock:
        opened, inbox = _open("udpout:127.0.0.1:14003", autopilot_send=False)
        with opened as link:
            sock.connect(sock.recvfrom(300)[1])  # the link must speak first
            fake = FakeArduPilot(sock.fileno())
            for _ in range(3):
                link.send(answer(time.time()))
                job = _fresh_job(inbox, "attitude", "height", "gnss")
            fake.stop()
            return SimpleNamespace(
                job=job,
                kinds={kind for kind, heard in fake.heard.items() if heard},
                silent=_reach(link, "silent"),
            )


def wrong_receiver(_):
    """Told GPS 2, but GPS 1 is the MAVLink one, on firmware that does not heed gps_id."""
    opened, inbox = _open("udpin:127.0.0.1:14004")
    with opened as link, udp(14104, 14004) as sock:
        fake = FakeArduPilot(sock.fileno(), mavlink_gps=1)
        _fly(link, fake, 19, answer)
        fake.stop()
        return SimpleNamespace(sources=set(inbox.sources()), problems=link.status()[1])


def two_vehicles(_):
    seen = {}
    for wanted, port in ((0, 14005), (8, 14006)):
        opened, _ = _open(f"udpin:127.0.0.1:{port}", mavlink_system_id=wanted)
        with opened as link, udp(port + 100, port) as first, udp(port + 200, port) as second:
            fakes = [FakeArduPilot(first.fileno()), FakeArduPilot(second.fileno(), system_id=8)]
            problems = _reach(link, "connected" if wanted else "several_vehicles")
            for _ in range(20):
                link.send(answer(time.time()))
                time.sleep(0.04)
            for fake in fakes:
                fake.stop()
        fixes = [sum(p.fix_type == 3 for p in packets(fake, "GPS_INPUT")) for fake in fakes]
        seen[wanted] = SimpleNamespace(problems=problems, fixes=fixes)
    return seen
