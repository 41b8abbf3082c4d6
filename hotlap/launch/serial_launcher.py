"""Every role in turn, in this thread. Messages arrive in one order, so a run repeats exactly."""

import contextlib

import torch
from threadpoolctl import threadpool_limits

from hotlap.launch.launcher import Launcher
from hotlap.launch.roles import make_role, set_up_torch
from hotlap_core.errors import RunError
from hotlap_core.transport.role import Plan, Role


class SerialLauncher(Launcher):
    """A role's failure is raised to the caller, which is what a debugger wants."""

    def __init__(self) -> None:
        self._roles: dict[str, Role] = {}
        self._stack = contextlib.ExitStack()

    def set_plan(self, plan: Plan) -> None:
        self._plan = plan
        self._stack.enter_context(threadpool_limits(1, "blas"))
        self._stack.callback(torch.set_num_threads, torch.get_num_threads())
        self._stack.callback(torch.set_flush_denormal, False)
        self._stack.enter_context(torch.random.fork_rng(devices=[]))
        set_up_torch(plan)

    def start(self, name: str, node: str) -> None:
        role = self._roles[name] = make_role(self._plan, name)
        self._stack.callback(role.close)
        role.send_heartbeat()

    def stop(self, name: str) -> None:
        raise RunError(f"The {name} has stopped reporting.")

    def tick(self) -> bool:
        """The actor plays only when no update is left to do."""
        roles = self._roles
        return roles["replay"].tick() | roles["learner"].tick() or roles["actor-0"].tick()

    def close(self) -> None:
        self._stack.close()
