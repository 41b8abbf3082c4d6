"""What the supervisor needs of any way to start roles."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from hotlap_core.errors import RunError, UserError
from hotlap_core.records import Record
from hotlap_core.transport.role import Plan

HEAD = "head"
"""The name, and the Ray label, of the machine that has the learner."""


class ExitReason(Record):
    cause: str
    fatal: bool = False
    """Starting the role again would change nothing."""


def exit_reason_for(name: str, error: BaseException) -> ExitReason:
    if isinstance(error, RunError | UserError):
        return ExitReason(cause=str(error), fatal=True)
    return ExitReason(cause=f"The {name} failed: {type(error).__name__}: {error}")


class Launcher(ABC):
    live_nodes: Collection[str] = (HEAD,)
    """The labels of the machines that Ray says are alive. Without Ray there is only this one."""

    @abstractmethod
    def set_plan(self, plan: Plan) -> None:
        """For the roles that start on this machine from now on."""

    @abstractmethod
    def start(self, name: str, node: str) -> None: ...

    @abstractmethod
    def stop(self, name: str) -> None:
        """Kills the role, if it runs. That is not reported as an exit."""

    def exits(self) -> dict[str, ExitReason]:
        """The roles that have exited, and should be stopped. Raises RunError if none can run."""
        return {}

    def tick(self) -> bool:
        """True if it should be called again at once."""
        return False

    @abstractmethod
    def close(self) -> None: ...
