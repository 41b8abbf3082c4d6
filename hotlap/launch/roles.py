"""Starts a role by its name."""

import logging
import os
import traceback
from typing import NoReturn

from hotlap.launch.launcher import ExitReason, exit_reason_for
from hotlap.launch.python_child import read_plan, restore_variables
from hotlap_core.config.user_code import refuse_other_code
from hotlap_core.processes import system
from hotlap_core.transport.role import HEARTBEAT_SECONDS, Plan, Role

CHUNK_LOG_VARIABLE = "HOTLAP_CHUNK_LOG"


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
    # For an encoder's dropout.
    seed = plan.settings.seed + (plan.state.counters.updates if plan.state else 0)
    (torch.default_generator if plan.device == "cpu" else torch).manual_seed(seed)
    # Adam's moments for a dead unit decay into denormals, which are very slow on a CPU.
    torch.set_flush_denormal(True)


def serve(plan: Plan, name: str) -> NoReturn:
    """Runs a role that has its process to itself."""
    system.lower_priority(plan.niceness)
    # Or an actor that is replaced would play by other rules than the rest.
    refuse_other_code(plan.settings.code_hashes, "`hotlap resume` goes on with the edited code.")
    if name == "learner":
        set_up_torch(plan)
    if path := os.getenv(CHUNK_LOG_VARIABLE):
        log = logging.getLogger("hotlap.chunks")
        log.addHandler(logging.FileHandler(path, encoding="utf-8"))
        log.setLevel(logging.DEBUG)
        log.propagate = False
    role = make_role(plan, name)
    role.send_heartbeat()
    while True:
        role.tick(HEARTBEAT_SECONDS / 2)


def serve_under_ray(self: object, name: str) -> tuple[ExitReason, str]:
    """The one method of a Ray actor. It returns only if the role fails, with the traceback."""
    restore_variables()
    try:
        serve(read_plan(), name)
    except Exception as error:
        return exit_reason_for(name, error), traceback.format_exc()
