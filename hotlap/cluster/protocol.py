"""What a worker machine and the head say to each other through the join server."""

import hashlib
import platform
from importlib.metadata import version
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from hotlap.cluster.status import ClusterStatus
from hotlap.launch.launcher import ExitReason
from hotlap_core.config.settings import MOST_ACTORS, Settings
from hotlap_core.model.architecture import Architecture
from hotlap_core.records import FileName, Name
from hotlap_core.transport.endpoints import TcpAddress
from hotlap_core.transport.messages import Array, Message

WORKER_HEARTBEAT_SECONDS = 1.0
HEAD_SILENCE_SECONDS = 30.0
"""After this long with no answer from the head, a worker ends its actors and joins again."""
NO_PROBE = "0.0.0.0"
_SOURCE_FOLDER = Path(__file__).parents[2]
_PACKAGES = ("actors", "emulator_lua", "hotlap", "hotlap_core", "learner", "replay_service")

Address = Annotated[str, AfterValidator(lambda text: str(IPv4Address(text)))]
Port = Annotated[int, Field(ge=1, le=65535)]
Label = Annotated[str, Field(pattern=r"^[0-9a-z]{1,32}$")]


def versions() -> dict[str, str]:
    """What must be equal on every machine. Hotlap's covers its source, since clones change."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        # By parts, since Windows would sort paths without regard to case.
        for path in sorted((_SOURCE_FOLDER / package).rglob("[!.]*"), key=lambda each: each.parts):
            if path.suffix in (".py", ".lua"):
                digest.update(path.relative_to(_SOURCE_FOLDER).as_posix().encode())
                digest.update(path.read_bytes().replace(b"\r\n", b"\n"))  # git may have added them
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "Ray": version("ray"),
        "Hotlap": f"{version('hotlap')}+{digest.hexdigest()[:8]}",
    }


class Greeting(Message):
    """Worker to head. It and Refusal must never change, so that any two versions can compare."""

    versions: dict[str, str]
    address: Address
    """NO_PROBE from a worker that will not use Ray."""
    probe_port: Port


class Refusal(Message):
    reason: str


class Probe(Message):
    """Head to worker, over a connection that the head makes. Ray needs that direction too."""


class JoinAccepted(Message):
    """Head to worker. Its secrets last only as long as this head, so no stray actor gets in."""

    settings: Settings
    architecture: Architecture
    game_files: dict[FileName, Array]
    """A game file names its ROM by the hash alone."""
    tcp_addresses: dict[str, TcpAddress]
    ray_address: Address
    ray_port: Port
    ray_token: str = Field(repr=False)
    system: str
    """The head's sys.platform, since Ray does not support a cluster of mixed systems."""


class WorkerHeartbeat(Message):
    """Worker to head, every second. The incarnation is that of the head that welcomed it."""

    machine_id: Label
    host_name: Name
    address: Address
    node: Label
    """New at each join. Under Ray it is the label of the machine's node."""
    metrics_port: Port | None
    """Of its Ray node. None if it runs its actors as plain processes."""
    exits: dict[str, ExitReason] = Field(default_factory=dict, max_length=MOST_ACTORS)
    """Of plain actors, by key, until the head no longer wants them."""
    actors: Annotated[int, Field(ge=0, le=MOST_ACTORS)]
    problem: Annotated[str, Field(max_length=2000)] | None = None
    leaving: bool = False


class HeadStatus(Message):
    """The head's answer to a heartbeat."""

    name: str
    """What the head calls this machine."""
    status: ClusterStatus
    launches: dict[str, Annotated[str, Field(pattern=r"^actor-")]] = Field(default_factory=dict)
    """The names of the plain actors that should run there, by a key that is new at each start."""
