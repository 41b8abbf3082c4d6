"""The Ray actors that roles run in. Their class names are what Ray's dashboard groups them by."""

import traceback

from hotlap.launch.child import read_plan
from hotlap.launch.roles import Ending, ending_for, serve


class _Shell:
    def run(self, name: str) -> tuple[Ending, str]:
        """Returns only if the role fails, with the traceback."""
        try:
            serve(read_plan(), name)
        except Exception as error:
            return ending_for(name, error), traceback.format_exc()


class Actor(_Shell):
    pass


class Learner(_Shell):
    pass


class ReplayService(_Shell):
    pass


def shell_for(name: str) -> type:
    return {"learner": Learner, "replay": ReplayService}.get(name, Actor)
