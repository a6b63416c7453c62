"""The serial, UDP and TCP ports that MAVLink runs over. A broken one raises OSError.

pymavlink's own are not used: they print, block, and take some addresses for programs to run.
"""

import re
import select
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import serial

from uav_vloc.errors import InputError

_NETWORK = re.compile(r"(udpin|udp|udpout|tcp):([A-Za-z0-9][A-Za-z0-9.-]{0,62}):([0-9]{1,5})")
_CHUNK = 65536
_CONNECT_S = 1.0
_WRITE_S = 0.05


class Port(Protocol):
    def read(self, wait_s: float) -> bytes: ...

    def write(self, packet: bytes) -> None: ...

    def keep_sender(self) -> None:
        """The bytes last read were the vehicle's."""

    def close(self) -> None: ...


def port_opener(address: str, baud: int, parameter: str = "mavlink_address") -> Callable[[], Port]:
    """Checks an address. Nothing is opened yet: the device may be plugged in later."""
    if (parts := _NETWORK.fullmatch(address)) and 0 < int(parts[3]) < 65536:
        if all(parts[2].split(".")):
            return partial(_SocketPort, parts[1], (parts[2], int(parts[3])))
    elif address.startswith("/") and address.isprintable():
        device = Path(address)
        if device.is_char_device() or not device.exists():
            return partial(_SerialPort, address, baud)
    raise InputError(
        f"parameters: {parameter} = {address!r}: name a serial device, "
        "udpin:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT"
    )


def _readable(port: Any, wait_s: float) -> bool:
    return bool(select.select([port], [], [], wait_s)[0])


class _SerialPort:
    def __init__(self, device: str, baud: int) -> None:
        try:
            self._port = serial.Serial(
                device, baud, timeout=0, write_timeout=_WRITE_S, exclusive=True
            )
        except ValueError as error:  # a rate that the device does not have
            raise OSError(error) from error

    def read(self, wait_s: float) -> bytes:
        return self._port.read(_CHUNK) if _readable(self._port, wait_s) else b""

    def write(self, packet: bytes) -> None:
        self._port.write(packet)

    def keep_sender(self) -> None:
        pass

    def close(self) -> None:
        self._port.close()


class _SocketPort:
    def __init__(self, scheme: str, address: tuple[str, int]) -> None:
        self._stream, self._bound = scheme == "tcp", scheme in ("udpin", "udp")
        self._sender = self._vehicle = None
        self._socket = socket.socket(type=socket.SOCK_STREAM if self._stream else socket.SOCK_DGRAM)
        try:
            self._socket.settimeout(_CONNECT_S)
            (self._socket.bind if self._bound else self._socket.connect)(address)
            self._socket.settimeout(_WRITE_S)
            if self._stream:
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                # Or poses would queue behind a cut cable, and arrive stale once it is mended.
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000)
        except OSError:
            self.close()
            raise

    def read(self, wait_s: float) -> bytes:
        if not _readable(self._socket, wait_s):
            return b""
        with suppress(ConnectionRefusedError):  # UDP: nobody was listening to the last packet
            data, self._sender = self._socket.recvfrom(_CHUNK)
            if self._stream and not data:
                raise ConnectionError("closed by the other end")
            return data
        return b""

    def write(self, packet: bytes) -> None:
        with suppress(ConnectionRefusedError):
            if not self._bound:
                self._socket.sendall(packet)
            elif self._vehicle:
                self._socket.sendto(packet, self._vehicle)

    def keep_sender(self) -> None:
        self._vehicle = self._sender

    def close(self) -> None:
        self._socket.close()
