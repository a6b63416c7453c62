"""A signal ends a node's process with status 0, whatever it is doing. This needs no ROS."""

import signal
import subprocess
import sys

import pytest

START = """
import hashlib, threading, time
from concurrent.futures import ThreadPoolExecutor
from uav_vloc.ros import stop
stop._GRACE_S = 0.1
asked = stop.Stop()
"""
STUCK = {
    "in a library": """
threading.Timer(0.2, print, ["now"]).start()
hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
""",
    "after an import has swallowed the interrupt": """
try:
    print("now")
    time.sleep(600)
except KeyboardInterrupt:
    time.sleep(600)
""",
    "waiting for a search at the exit": """
asked.interrupts = False
ThreadPoolExecutor().submit(time.sleep, 600)
print("now")
while not asked.asked:
    time.sleep(0.01)
""",
}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("where", STUCK)
def test_a_process_that_is_stuck_ends(where, number):
    command = [sys.executable, "-u", "-c", START + STUCK[where]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "now\n"
            process.send_signal(number)
            assert process.wait(30) == 0
        finally:
            process.kill()
