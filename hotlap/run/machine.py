"""Fits a run to this machine's cores and memory."""

import os

import psutil

from hotlap.run import cgroups
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.network import FOR_PICTURES
from replay_service.replay import row_bytes

_MOST_LEARNER_THREADS = 4
# Beside the replay: the command, the learner and Ray, and then each actor.
_BASE_BYTES = 1400 * 10**6
_LEARNER_BYTES = 500 * 10**6
_ACTOR_BYTES, _BIZHAWK_BYTES, _TORCH_BYTES = 150 * 10**6, 300 * 10**6, 250 * 10**6


def _actor_bytes(settings: Settings) -> int:
    torch_bytes = _TORCH_BYTES * (settings.network not in FOR_PICTURES)
    return _ACTOR_BYTES + _BIZHAWK_BYTES * (settings.emulator == "bizhawk") + torch_bytes


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cgroups.allowed_cores()])


def share_cores(settings: Settings, device: str, cores: int) -> tuple[int, int]:
    """The number of actors, and the learner's threads."""
    if settings.serial:
        return 1, settings.learner_threads or 1
    spare = cores - settings.actors if settings.actors else cores // 2
    fitting = max(1, min(spare, _MOST_LEARNER_THREADS)) if device == "cpu" else 1
    threads = settings.learner_threads or fitting
    return settings.actors or max(1, cores - threads), threads


def available_bytes() -> int:
    return min([psutil.virtual_memory().available, *cgroups.spare_bytes()])


def actors_alone(settings: Settings) -> int:
    """How many a machine with no learner can run: one a core, as far as half its memory goes."""
    return max(1, min(usable_cores(), available_bytes() // 2 // _actor_bytes(settings)))


def serial_bytes(settings: Settings, architecture: Architecture) -> int:
    """The memory of a whole run in one process."""
    replay_bytes = settings.replay_capacity * row_bytes(architecture)
    return _LEARNER_BYTES + _actor_bytes(settings) + replay_bytes


def fit_replay(
    settings: Settings, architecture: Architecture, actors: int, may_shrink: bool = False
) -> int:
    """The replay's capacity. One that does not fit is refused, or shrunk if that is allowed."""
    available = available_bytes()
    roles_bytes = _BASE_BYTES + actors * _actor_bytes(settings)
    fitting = (available - roles_bytes) // row_bytes(architecture)
    if settings.replay_capacity <= fitting:
        return settings.replay_capacity
    # Rounded well down, so that the advice still holds a moment later.
    advised = int(fitting * 0.9) // 1000 * 1000
    if advised < settings.warmup_steps:
        raise UserError(
            f"{available / 1e9:.1f} GB of memory is free, too little for {actors} actor(s) and a "
            "replay. Close other programs or lower --actors."
        )
    if may_shrink:
        return advised
    needed = settings.replay_capacity * row_bytes(architecture)
    raise UserError(
        f"A replay of {settings.replay_capacity:,} needs {needed / 1e9:.1f} GB beside the roles' "
        f"own memory, and {available / 1e9:.1f} GB is free. --replay-capacity {advised} fits."
    )
