"""Starts a role by its name, and decides what its death means."""

from typing import NoReturn, Protocol

from hotlap_core.crash_loop import CrashLoop
from hotlap_core.errors import RunError, UserError
from hotlap_core.role import HEARTBEAT_SECONDS, Plan, Role


class Launcher(Protocol):
    def tick(self) -> bool:
        """Raises RunError if the run cannot go on. True if it should be called again at once."""

    def close(self) -> None: ...


def role_names(plan: Plan) -> list[str]:
    return ["replay", "learner", *(f"actor-{index}" for index in range(plan.actors))]


def make_role(plan: Plan, name: str) -> Role:
    """Each imports only what it needs: the learner alone loads torch."""
    if name == "replay":
        from replay_service.service import ReplayService

        return ReplayService(plan)
    if name == "learner":
        from learner.learner import Learner

        return Learner(plan)
    from actors.actor import Actor

    return Actor(plan, int(name.removeprefix("actor-")))


def serve(plan: Plan, name: str) -> NoReturn:
    """Runs a role that has its process to itself."""
    if name == "learner":
        import torch

        torch.set_num_threads(plan.learner_threads)
        # Adam's moments for a dead unit decay into denormals, which are very slow on a CPU.
        torch.set_flush_denormal(True)
    role = make_role(plan, name)
    role.beat()
    while True:
        role.tick(HEARTBEAT_SECONDS / 2)


def describe_failure(name: str, error: BaseException) -> str:
    if isinstance(error, RunError | UserError):
        return str(error)
    return f"The {name} failed: {type(error).__name__}: {error}"


class Restarts:
    """An actor whose process dies is replaced, unless that keeps happening."""

    def __init__(self) -> None:
        self._loops: dict[str, CrashLoop] = {}

    def allow(self, name: str, cause: str) -> None:
        if not name.startswith("actor-"):
            raise RunError(f"The {name}'s process died ({cause}).")
        self._loops.setdefault(name, CrashLoop(name)).note(f"its process died ({cause}).")
