"""Every role in turn, in this thread. Messages arrive in one order, so a run repeats exactly."""

import contextlib

import torch
from threadpoolctl import threadpool_limits

from hotlap.launch.roles import make_role, role_names
from hotlap_core.role import Plan


class SerialLauncher:
    def __init__(self, plan: Plan) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(threadpool_limits(1, "blas"))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(plan.learner_threads)
            self._replay, self._learner, self._actor = (
                stack.enter_context(contextlib.closing(make_role(plan, name)))
                for name in role_names(plan)
            )
            self.close = stack.pop_all().close
        self._learner.beat()

    def tick(self) -> bool:
        """The actor plays only when no update is left to do."""
        return self._replay.tick() | self._learner.tick() or self._actor.tick()
