"""Trains agents to drive SNES racing games from pixels.

Importing this registers the Gymnasium environments. torch and Ray load only when they are used.
"""

import sys
from pathlib import Path

try:
    import gymnasium

    from hotlap.api import (
        evaluate,
        export,
        load_policy,
        make_environment,
        playback,
        polish,
        prune,
        report,
        resume,
        train,
    )
    from hotlap_core.errors import RunError, UserError
except KeyboardInterrupt:
    # The command begins with this import, before any code of its own could catch a Ctrl-C.
    if Path(sys.argv[0]).stem == "hotlap" or sys.orig_argv[1:3] == ["-m", "hotlap"]:
        sys.exit(130)
    raise

__all__ = [
    "RunError",
    "UserError",
    "evaluate",
    "export",
    "load_policy",
    "make_environment",
    "playback",
    "polish",
    "prune",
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
