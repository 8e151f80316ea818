"""Remote procedure calls from a host program, over a socket. sw/metal/host/src/runtime.cpp is the other end.

A message is two 64-bit lengths, that much JSON, and that many bytes of data. A request has `protocol`, `call`
and `arguments`. Its answer has `result`; or `error`, which the host throws; or `fatal`, at which it exits.
"""

import json
import select
import signal
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...programs.compiler import CompileError
from ...tools.errors import UsageError
from ..runtime.errors import RunError
from .launcher import in_hosts_words
from .session import Session

PROTOCOL = 1
"""It rises, here and in the library, when an executable that was built before would be misunderstood."""
_LENGTHS = struct.Struct("=QQ")


class _HostEnded(BaseException):
    """Like `KeyboardInterrupt`, it may be raised anywhere in a call, and must unwind all of it."""


class _Connection:
    def __init__(self, peer: socket.socket) -> None:
        self._peer = peer
        self._is_busy = False
        self._has_ended = False

    def receive(self) -> tuple[dict[str, Any], bytearray]:
        text, data = _LENGTHS.unpack(self._read(_LENGTHS.size))
        return json.loads(self._read(text)), self._read(data)

    def send(self, answer: dict[str, Any], data: bytes = b"") -> None:
        text = json.dumps(answer, ensure_ascii=False).encode(errors="replace")
        try:
            self._peer.sendall(_LENGTHS.pack(len(text), len(data)) + text + data)
        except ConnectionError:
            raise _HostEnded from None

    def _read(self, size: int) -> bytearray:
        content = bytearray(size)
        rest = memoryview(content)
        while rest:
            received = 0
            with suppress(ConnectionError):
                received = self._peer.recv_into(rest)
            if not received:
                raise _HostEnded
            rest = rest[received:]
        return content

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Lets the end of the host interrupt what is `busy`, as a run may take hours."""

        def watch() -> None:
            poll = select.poll()
            poll.register(self._peer, select.POLLRDHUP)
            poll.poll()
            self._has_ended = True
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

        def interrupt(*_: object) -> None:
            if self._is_busy and self._has_ended:
                raise _HostEnded

        before = signal.signal(signal.SIGUSR1, interrupt)
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._peer.shutdown(socket.SHUT_RD)
            watcher.join()
            signal.signal(signal.SIGUSR1, before)

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._is_busy = True
        try:
            if self._has_ended:
                raise _HostEnded
            yield
        finally:
            self._is_busy = False


def _answer(session: Session, request: dict[str, Any], data: bytearray) -> tuple[dict[str, Any], bytes]:
    if request["protocol"] != PROTOCOL:
        return {"fatal": "this program was built for another version of Dojix: build it again"}, b""
    try:
        result = session.call(request["call"], request["arguments"], data)
    except RunError as error:
        # On a card these hang or pass unseen, so no host is written to catch them.
        return {"fatal": in_hosts_words(str(error))}, b""
    except (UsageError, CompileError) as error:
        return {"error": in_hosts_words(str(error))}, b""
    return ({"result": None}, result) if isinstance(result, bytes) else ({"result": result}, b"")


def serve(peer: socket.socket, session: Session) -> None:
    """Answers calls until the host ends. It must run in the main thread, which alone takes signals."""
    connection = _Connection(peer)
    with connection.watched(), suppress(_HostEnded):
        while True:
            request, data = connection.receive()
            with connection.busy():
                answer = _answer(session, request, data)
            connection.send(*answer)
