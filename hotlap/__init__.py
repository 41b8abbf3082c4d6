"""Trains agents to drive SNES racing games from pixels.

Importing this registers the Gymnasium environments. torch and Ray load only when they are used.
"""

import gymnasium

from hotlap.api import evaluate, load_policy, make_environment, report, resume, train
from hotlap_core.errors import RunError, UserError

__all__ = [
    "RunError",
    "UserError",
    "evaluate",
    "load_policy",
    "make_environment",
    "report",
    "resume",
    "train",
]

gymnasium.register("hotlap/Racer-v0", "hotlap.api:make_environment", kwargs={"game": "racer"})
gymnasium.register(
    "hotlap/FZero-v0", "hotlap.api:make_environment", kwargs={"game": "hotlap/FZero-v0"}
)
gymnasium.register(
    "hotlap/RacerPro-v0", "hotlap.api:make_environment", kwargs={"game": "racer-pro"}
)
gymnasium.register("hotlap/Banana-v0", "actors.games.banana:Banana", reward_threshold=13.0)
