"""Where the roles find each other."""

import contextlib
import itertools
import random
import socket
from collections.abc import Iterator

from pydantic import Field

from hotlap_core.errors import RunError
from hotlap_core.processes.system import WINDOWS
from hotlap_core.records import Record
from hotlap_core.transport.curve_keys import new_secret

LOOPBACK = "127.0.0.1"
# Below those that systems give to any socket, so that none is taken before its role has started.
_PRIVATE_PORTS = range(10_000, 32_768)
_PORT_TRIES = 100


def try_port(address: str, port: int) -> int:
    """It never listens: a child that another thread is starting may hold a copy for a moment."""
    with socket.socket() as probe:
        if not WINDOWS:  # there it would let this socket take a port that is in use
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((address, port))
        return int(probe.getsockname()[1])


def _unused_ports() -> Iterator[int]:
    """Each once, and not by a seed, which runs side by side may share."""
    while True:
        yield from random.SystemRandom().sample(_PRIVATE_PORTS, len(_PRIVATE_PORTS))


_ports = _unused_ports()


def private_port() -> int:
    """A free one, for a listener that will start later."""
    for port in itertools.islice(_ports, _PORT_TRIES):
        with contextlib.suppress(OSError):
            return try_port(LOOPBACK, port)
    raise RunError(f"No port of {LOOPBACK} is free. Check this machine's firewall.")


class TcpAddress(Record):
    """A TCP port. There is none without a secret."""

    host: str
    port: int
    secret: str = Field(repr=False)

    @classmethod
    def private(cls) -> "TcpAddress":
        """On loopback, with a new secret."""
        return cls(host=LOOPBACK, port=private_port(), secret=new_secret())


class Endpoint(Record):
    """A listener binds all that it is given. A peer takes the local way if there is one."""

    local: str | None = None
    """ipc://FILE between processes, or inproc://NAME within one."""
    tcp: TcpAddress | None = None

    @classmethod
    def private(cls, local: str) -> "Endpoint":
        """A socket in a private folder needs no key. Windows has none, so it gets a port."""
        if WINDOWS and local.startswith("ipc://"):
            return cls(tcp=TcpAddress.private())
        return cls(local=local)


class Endpoints(Record):
    chunks: Endpoint
    weights: Endpoint
    reports: Endpoint
    batches: Endpoint
    control: Endpoint
    """From the supervisor to the learner and the replay service."""

    @classmethod
    def under(cls, prefix: str) -> "Endpoints":
        return cls(**{name: Endpoint.private(f"{prefix}/{name}") for name in cls.model_fields})

    def renewed(self) -> "Endpoints":
        """For a new learner and replay service, which nothing sent by the old pair may reach."""
        renewed = {}
        for name in ("batches", "control"):
            if local := getattr(self, name).local:
                first, _, number = local.rpartition(f"/{name}")
                renewed[name] = Endpoint(local=f"{first}/{name}{int(number or 0) + 1}")
            else:
                renewed[name] = Endpoint(tcp=TcpAddress.private())
        return self.model_copy(update=renewed)
