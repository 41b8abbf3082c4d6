"""Our end of EmuHawk's comm socket. A message is its length in decimal, a space, and its bytes."""

import socket
import struct
import sys
import time

from actors.emulators.base import EmulatorLost

_LONGEST_MESSAGE_BYTES = 2**21
_LONGEST_PREFIX_BYTES = 8
_LINGER_ZERO = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)


class CommSocket:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._unread = bytearray()
        self._deadline = self._allowed_seconds = 0.0
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # After an orderly close EmuHawk spins for ever, so close with a reset, even on kill -9.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_ZERO)

    def allow(self, seconds: float) -> None:
        """Sets the deadline for everything up to the next call."""
        self._deadline, self._allowed_seconds = time.monotonic() + seconds, seconds
        self._socket.settimeout(seconds)

    def send(self, text: str) -> None:
        payload = text.encode()
        self._send(b"%d %b" % (len(payload), payload))

    def acknowledge(self) -> None:
        """Lets EmuHawk's next message out at once.

        Nagle's algorithm holds a second message until the first is acknowledged, and systems delay
        that by 40 to 200 ms unless there is data to go with it. So this sends a leading zero of
        the next request's length.
        """
        self._send(b"0")

    def _send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise EmulatorLost("EmuHawk closed its connection") from None

    def receive(self) -> bytes:
        while (space := self._unread.find(b" ", 0, _LONGEST_PREFIX_BYTES)) < 0:
            if len(self._unread) >= _LONGEST_PREFIX_BYTES:
                break
            self._read_more()
        prefix = self._unread[: max(space, 0)]
        if not prefix.isdigit() or int(prefix) > _LONGEST_MESSAGE_BYTES:
            raise EmulatorLost("EmuHawk sent something that is not a message")
        end = space + 1 + int(prefix)
        while len(self._unread) < end:
            self.acknowledge()  # the end of a long message may be held back too
            self._read_more()
        message = bytes(memoryview(self._unread)[space + 1 : end])
        del self._unread[:end]
        return message

    def _read_more(self) -> None:
        try:
            self._socket.settimeout(max(self._deadline - time.monotonic(), 1e-3))
            data = self._socket.recv(2**18)
        except TimeoutError:
            raise EmulatorLost(f"EmuHawk gave no answer in {self._allowed_seconds:.0f} s") from None
        except OSError:
            data = b""
        if not data:
            raise EmulatorLost("EmuHawk closed its connection")
        self._unread += data

    def close(self) -> None:
        self._socket.close()
