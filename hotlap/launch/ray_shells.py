"""The Ray actors that roles run in. Their class names are what Ray's dashboard groups them by."""

import traceback

from hotlap.launch.launcher import ExitReason, exit_reason_for
from hotlap.launch.python_child import read_plan
from hotlap.launch.roles import serve


class _Shell:
    def run(self, name: str) -> tuple[ExitReason, str]:
        """Returns only if the role fails, with the traceback."""
        try:
            serve(read_plan(), name)
        except Exception as error:
            return exit_reason_for(name, error), traceback.format_exc()


class Actor(_Shell):
    pass


class Learner(_Shell):
    pass


class ReplayService(_Shell):
    pass


def shell_for(name: str) -> type:
    return {"learner": Learner, "replay": ReplayService}.get(name, Actor)
