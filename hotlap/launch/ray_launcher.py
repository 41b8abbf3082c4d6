"""Roles as Ray actors. This side only says what should run; ray_host.py makes it so."""

import itertools
from pathlib import Path

from pydantic import Field

from hotlap.launch.child import Child, write_plan
from hotlap.launch.ray_environment import private_ray_environment
from hotlap.launch.roles import Ending
from hotlap_core.errors import RunError
from hotlap_core.keys import new_secret
from hotlap_core.links import Endpoint, Link
from hotlap_core.messages import Message
from hotlap_core.records import Record
from hotlap_core.role import Plan


class RayHead(Record):
    """Where Ray listens. By default on loopback, on free ports, with no dashboard."""

    address: str = "127.0.0.1"
    port: int | None = None
    metrics_port: int | None = None
    dashboard_address: str = "127.0.0.1"
    dashboard_port: int | None = None
    token: str = Field(default_factory=new_secret, exclude=True, repr=False)


class Launch(Record):
    name: str
    node: str


class Wanted(Message):
    """Launcher to host: all that should run. Each start of a role has a new key."""

    launches: dict[str, Launch]


class Ended(Message):
    """Host to launcher."""

    key: str
    ending: Ending


def host_endpoint(scratch: Path) -> Endpoint:
    return Endpoint(local=f"ipc://{scratch}/ray-host")


class RayLauncher:
    def __init__(self, scratch: Path, log: Path, head: RayHead) -> None:
        self._scratch = scratch
        environment = private_ray_environment(scratch, head.token)
        arguments = ["hotlap.launch.ray_host", head.model_dump_json()]
        self._host = Child(arguments, scratch, log, environment)
        self._link = Link(host_endpoint(scratch), Ended)
        self._keys = map(str, itertools.count())
        self._launches: dict[str, Launch] = {}
        self._host_knows = True

    def follow(self, plan: Plan) -> None:
        write_plan(self._scratch, plan)

    def start(self, name: str, node: str) -> None:
        self._launches[next(self._keys)] = Launch(name=name, node=node)
        self._host_knows = False

    def stop(self, name: str) -> None:
        self._launches = {key: each for key, each in self._launches.items() if each.name != name}
        self._host_knows = False

    def endings(self) -> dict[str, Ending]:
        if ending := self._host.ending("Ray head"):
            raise RunError(ending.cause)
        ended = {}
        for letter in self._link.receive():
            assert isinstance(letter.message, Ended)
            if launch := self._launches.pop(letter.message.key, None):
                ended[launch.name] = letter.message.ending
                self._host_knows = False
        return ended

    def tick(self) -> bool:
        if not self._host_knows:
            self._host_knows = self._link.send(Wanted(incarnation=0, launches=self._launches))
        return False

    def close(self) -> None:
        self._host.close()
        self._link.close()
