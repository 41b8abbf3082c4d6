"""Starts a role by its name, and says why it ended."""

import logging
import os
from typing import NoReturn, Protocol

from hotlap_core.errors import RunError, UserError
from hotlap_core.records import Record
from hotlap_core.role import HEARTBEAT_SECONDS, Plan, Role

CHUNK_LOG_VARIABLE = "HOTLAP_CHUNK_LOG"


class Ending(Record):
    cause: str
    hopeless: bool = False
    """Starting the role again would change nothing."""


def ending_for(name: str, error: BaseException) -> Ending:
    if isinstance(error, RunError | UserError):
        return Ending(cause=str(error), hopeless=True)
    return Ending(cause=f"The {name} failed: {type(error).__name__}: {error}")


class Launcher(Protocol):
    def follow(self, plan: Plan) -> None:
        """Sets the plan of the roles that start on this machine from now on."""

    def start(self, name: str, node: str) -> None:
        """`node` is the label of a Ray node. A launcher without Ray has only this machine."""

    def stop(self, name: str) -> None:
        """Kills the role, if it runs. That is not reported as an ending."""

    def endings(self) -> dict[str, Ending]:
        """The roles that have ended since the last call. Raises RunError if none can run."""

    def tick(self) -> bool:
        """True if it should be called again at once."""

    def close(self) -> None: ...


def make_role(plan: Plan, name: str) -> Role:
    """Each imports only what it needs: the learner alone loads torch."""
    if name == "replay":
        from replay_service.service import ReplayService

        return ReplayService(plan)
    if name == "learner":
        from learner.learner import Learner

        return Learner(plan)
    from actors.actor import Actor

    return Actor(plan, name)


def set_up_torch(plan: Plan) -> None:
    import torch

    torch.set_num_threads(plan.learner_threads)
    # Adam's moments for a dead unit decay into denormals, which are very slow on a CPU.
    torch.set_flush_denormal(True)


def serve(plan: Plan, name: str) -> NoReturn:
    """Runs a role that has its process to itself."""
    os.nice(plan.niceness)
    if name == "learner":
        set_up_torch(plan)
    if path := os.getenv(CHUNK_LOG_VARIABLE):
        log = logging.getLogger("hotlap.chunks")
        log.addHandler(logging.FileHandler(path))
        log.setLevel(logging.DEBUG)
        log.propagate = False
    role = make_role(plan, name)
    role.beat()
    while True:
        role.tick(HEARTBEAT_SECONDS / 2)
