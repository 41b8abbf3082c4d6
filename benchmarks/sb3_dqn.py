"""Stable-Baselines3's DQN on the work of the `nature` recipe. Prints its result as JSON.

peers.py runs it with the peers on its path: python -m benchmarks.sb3_dqn STEPS THREADS
"""

import json
import sys
import time

import gymnasium
import torch
from stable_baselines3 import DQN, __version__
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import hotlap  # noqa: F401 (registers the environment)
from hotlap_core.recipes import RECIPES

NATURE = RECIPES["nature"]["racing"]


class WarmupClock(BaseCallback):
    def _on_step(self):
        if self.num_timesteps == NATURE["warmup_steps"]:
            self.ended_at = time.perf_counter()
        return True


def make_environment():
    environment = gymnasium.make("hotlap/Racer-v0")
    return gymnasium.wrappers.ReshapeObservation(environment, (1, 58, 84))


def main(steps, threads):
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    model = DQN(
        "CnnPolicy",
        VecFrameStack(DummyVecEnv([make_environment]), 4, channels_order="first"),
        learning_rate=NATURE["learning_rate"],
        buffer_size=NATURE["replay_capacity"],
        learning_starts=NATURE["warmup_steps"],
        batch_size=NATURE["batch_size"],
        train_freq=round(NATURE["batch_size"] / NATURE["replay_ratio"]),
        target_update_interval=NATURE["target_period"],
        exploration_fraction=NATURE["epsilon_decay"] / steps,
        exploration_final_eps=NATURE["epsilon_end"],
        device="cpu",
        seed=0,
    )
    clock = WarmupClock()
    model.learn(steps, callback=clock)
    rate = (steps - NATURE["warmup_steps"]) / (time.perf_counter() - clock.ended_at)
    result = {"steps_per_second": rate, "updates": model._n_updates, "version": __version__}
    print(json.dumps(result))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
