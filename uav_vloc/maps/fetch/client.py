"""Polite HTTP. An address may hold a key, so no message shows more of it than the host."""

import html
import logging
import os
import re
import threading
import time
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from uav_vloc import __version__
from uav_vloc.errors import InputError

KEY_VARIABLE = "UAV_VLOC_TILE_KEY"
PAUSES_S = (1.0, 3.0, 9.0)  # before each retry
MAX_RETRY_AFTER_S = 300
MAX_BODY_BYTES = 64 * 2**20
_TIMEOUT_S = 30
_NO_TILE = (204, 404, 410)
_PASSING = (408, 425, 429, 500, 502, 503, 504)
_OGC_PARAMETER = re.compile(
    "service|request|version|layers?|styles?|format|[cs]rs|transparent|tile(matrix(set)?|row|col)",
    re.IGNORECASE,
)
_KEY_IN_PATH = re.compile(r"[\w~-]{16,}|(?=[\w~-]*\d)[\w~-]{8,}")

logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # it logs whole addresses


class ServerError(Exception):
    """One request failed for good. The message goes on from the host's name."""


class Client:
    """For any number of threads, which share its rate and any pause that the server asks for."""

    def __init__(self, url: str, requests_a_second: float) -> None:
        try:
            parts = urlsplit(url)
            self.host = parts.hostname or ""
        except ValueError:
            raise InputError("--source: its address is malformed") from None
        self._key = os.environ.get(KEY_VARIABLE, "")
        if "{key}" in url and not self._key:
            raise InputError(f"--source: its address has {{key}}, so set {KEY_VARIABLE}")
        values = [v for name, v in parse_qsl(parts.query) if not _OGC_PARAMETER.fullmatch(name)]
        values += [self._key, parts.username or "", parts.password or ""]
        values += _KEY_IN_PATH.findall(parts.path)
        forms = {form for v in values if len(v) > 3 for form in (v, unquote(v), quote(v, safe=""))}
        self._secrets = sorted(forms, key=len, reverse=True)
        self._interval_s, self._next_s = 1 / requests_a_second, 0.0
        self._turn, self._stopped = threading.Lock(), threading.Event()
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"uav_vloc/{__version__}"

    def get(self, url: str) -> bytes:
        """The body, which is empty if the server has nothing there."""
        for pause_s in (*PAUSES_S, None):
            self._wait_turn()
            try:
                status, retry_after_s, body = self._request(url)
            except (requests.RequestException, ValueError) as error:  # or a redirect is malformed
                fault = _network_fault(error)
            else:
                if status in _NO_TILE or b"TileOutOfRange" in body[:1000]:
                    return b""
                if status == 200:
                    return body
                hint = "; check the key" if status in (401, 403) else ""
                fault = f"answers with HTTP {status}{self.quoted(body)}{hint}"
                if status not in _PASSING:
                    break
                with self._turn:
                    self._next_s = max(self._next_s, time.monotonic() + retry_after_s)
            if pause_s is not None:
                self._stopped.wait(pause_s)
        raise ServerError(fault)

    def close(self) -> None:
        """Ends every wait, so that an interrupt takes effect at once."""
        self._stopped.set()
        self._session.close()

    def scrubbed(self, text: str) -> str:
        """A server's words as one line, without any key that it echoes."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join("".join(c if c.isprintable() else " " for c in text).split())

    def quoted(self, body: bytes) -> str:
        """The start of an error page's text, in brackets."""
        page = body[:100_000].decode("utf-8", "replace")
        words = re.sub(r"(?is)<(style|script)\b.*?</\1>|<!\[CDATA\[|\]\]>|<[^<>]*>", " ", page)
        text = self.scrubbed(html.unescape(words))[:160]
        return f' ("{text}")' if text and "\ufffd" not in text else ""

    def _request(self, url: str) -> tuple[int, float, bytes]:
        url = url.replace("{key}", quote(self._key, safe=""))
        with self._session.get(url, timeout=_TIMEOUT_S, stream=True) as response:
            body = bytearray()
            for chunk in response.iter_content(2**16):
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise ServerError(f"answers with over {MAX_BODY_BYTES // 2**20} MB")
        try:
            retry_after_s = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
        except InvalidHeader:
            retry_after_s = 0
        return response.status_code, retry_after_s, bytes(body)

    def _wait_turn(self) -> None:
        while not self._stopped.is_set():
            with self._turn:
                now_s = time.monotonic()
                if (wait_s := self._next_s - now_s) <= 0:
                    self._next_s = now_s + self._interval_s
                    return
            if wait_s > MAX_RETRY_AFTER_S + self._interval_s:
                raise InputError(
                    f"{self.host}: asks for a pause of {wait_s / 60:,.0f} minutes; "
                    "after it, the same command goes on from here"
                )
            self._stopped.wait(wait_s)
        raise ServerError("was not asked")


def _network_fault(error: BaseException) -> str:
    """From the innermost error, since the outer ones quote the address."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return f"cannot be reached: {getattr(error, 'strerror', None) or type(error).__name__}"
