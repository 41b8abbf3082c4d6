"""Demonstrations, in a replay of their own that nothing overwrites."""

from pathlib import Path

import numpy as np

from hotlap_core.config.settings import Settings
from hotlap_core.storage.weight_files import DEMOS_GROUP, read_weights
from replay_service.replay import NO_ROW, Arrays, Replay

_OF_BOTH_STATES = ("frames", "last_actions", "vectors")


class Demos:
    def __init__(self, path: Path, settings: Settings) -> None:
        architecture, columns = read_weights(path, DEMOS_GROUP)
        self._settings, self._taught = settings, columns["taught"].astype(np.float32)
        whole = settings.model_copy(update={"replay_capacity": len(self._taught)})
        self._replay = Replay(whole, architecture)
        self._replay.append(columns, NO_ROW)

    def _count(self, env_steps: int) -> int:
        """They fade out, so that the agent ends by its reward alone and can pass its teacher."""
        settings = self._settings
        left = max(0.0, 1 - env_steps / settings.demo_steps)
        return min(settings.batch_size - 1, round(settings.batch_size * settings.demo_share * left))

    def draw_beside(
        self, replay: Replay, batches: int, env_steps: int, random: np.random.Generator
    ) -> Arrays:
        """As Replay.draw, with demonstrations at the end of each batch."""
        count = self._count(env_steps)
        drawn = replay.draw(batches, random, self._settings.batch_size - count)
        drawn["taught"] = np.zeros_like(drawn["returns"])
        if not count:
            return drawn
        shown = self._replay.draw(batches, random, count)
        # An action is stored with the frame that it led to. These rows take no priorities.
        shown["taught"] = self._taught[shown["rows"] + 1]
        shown["rows"][:] = NO_ROW
        return {
            name: np.concatenate([column, shown[name]], axis=1 + (name in _OF_BOTH_STATES))
            for name, column in drawn.items()
        }
