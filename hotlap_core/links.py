"""The sockets between roles. Nothing here blocks, and every queue is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass

import zmq

from hotlap_core.messages import Message
from hotlap_core.records import Record
from hotlap_core.wire import MalformedMessage, decode, encode

QUEUE_MESSAGES = 256
MAX_FRAME_BYTES = 256 * 2**20


class Endpoints(Record):
    chunks: str
    batches: str
    weights: str
    reports: str

    @classmethod
    def under(cls, prefix: str) -> "Endpoints":
        """`prefix` is ipc://FOLDER for processes, or inproc://NAME within one."""
        return cls(**{name: f"{prefix}/{name}" for name in cls.model_fields})


@dataclass(frozen=True)
class Letter:
    message: Message
    sender: bytes
    """Where a listener's answer goes."""


class Link:
    """One end of a channel: many peers connect to the one that listens."""

    def __init__(self, endpoint: str, *accepted: type[Message], listen: bool = False) -> None:
        self._accepted = {kind.__name__: kind for kind in accepted}
        self._listens = listen
        self.rejected_messages = 0
        kind = zmq.ROUTER if listen else zmq.DEALER
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        self.socket.set(zmq.LINGER, 0)
        self.socket.set_hwm(QUEUE_MESSAGES)
        self.socket.set(zmq.MAXMSGSIZE, MAX_FRAME_BYTES)
        # The default buffer takes a batch in dozens of turns between the two processes.
        self.socket.set(zmq.SNDBUF, 4 * 2**20)
        if listen:
            self.socket.set(zmq.ROUTER_MANDATORY, 1)
            self.socket.bind(endpoint)
        else:
            self.socket.connect(endpoint)

    def send(self, message: Message, to: bytes | None = None) -> bool:
        """False if the queue is full or the peer has gone. Arrays must not change afterwards."""
        frames = encode(message) if to is None else [to, *encode(message)]
        try:
            self.socket.send_multipart(frames, zmq.DONTWAIT, copy=False)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):
                raise
            return False
        return True

    def receive(self) -> Iterator[Letter]:
        """What has arrived, up to a bound so that a flood cannot starve the caller's other work."""
        for _ in range(QUEUE_MESSAGES):
            try:
                frames = self.socket.recv_multipart(zmq.DONTWAIT, copy=False)
            except zmq.Again:
                return
            sender = frames.pop(0).bytes if self._listens else b""
            try:
                yield Letter(decode([frame.buffer for frame in frames], self._accepted), sender)
            except MalformedMessage:
                self.rejected_messages += 1

    def close(self) -> None:
        self.socket.close()
