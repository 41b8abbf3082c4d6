"""Stable-Baselines3's DQN on the work of a recipe: GAME RECIPE STEPS THREADS."""

import json
import math
import sys
import time

import gymnasium
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from hotlap.run.resolve_settings import resolve_settings


class WarmupClock(BaseCallback):
    def _on_step(self):
        if self.num_timesteps == self.model.learning_starts:
            self.ended_at = time.perf_counter()
        return True


def _racer():
    return gymnasium.wrappers.ReshapeObservation(gymnasium.make("hotlap/Racer-v0"), (1, 58, 84))


def dqn(policy, environment, settings, steps, **changes):
    """With the recipe's settings, as far as it has them."""
    period = round(settings.batch_size / settings.replay_ratio)
    copying_steps = period * settings.in_updates(
        settings.target_period, settings.target_period_unit
    )
    chosen = {
        "learning_rate": settings.learning_rate,
        "buffer_size": settings.replay_capacity,
        "learning_starts": settings.warmup_steps,
        "batch_size": settings.batch_size,
        "gamma": settings.discount,
        "n_steps": settings.n_step,
        "train_freq": period,
        "tau": settings.target_tau or 1.0,
        "target_update_interval": period if settings.target_tau else copying_steps,
        "exploration_fraction": settings.epsilon_decay / steps,
        "exploration_final_eps": settings.epsilon_end,
        "seed": settings.seed,
    }
    torch.set_flush_denormal(True)
    return DQN(policy, environment, device="cpu", **chosen | changes)


def main(game, recipe, steps, threads):
    torch.set_num_threads(threads)
    settings = resolve_settings({"game": game, "recipe": recipe})
    if game == "banana":
        steady = {"exploration_initial_eps": settings.epsilon_end}
        model = dqn("MlpPolicy", gymnasium.make("hotlap/Banana-v0"), settings, steps, **steady)
        trunk = list(model.q_net.q_net)[:-1]
    else:
        stacks = VecFrameStack(DummyVecEnv([_racer]), 4, channels_order="first")
        model = dqn("CnnPolicy", stacks, settings, steps)
        trunk = model.q_net.features_extractor.cnn
    model.learn(steps, callback=(clock := WarmupClock()))
    result = {
        "steps_per_second": (steps - settings.warmup_steps)
        / (time.perf_counter() - clock.ended_at),
        "updates": model._n_updates,
        "batch": model.batch_size,
        "trunk": [layer.weight.shape for layer in trunk if hasattr(layer, "weight")],
        "state_values": math.prod(model.observation_space.shape),
        "how": f"{threads} thread{'s' * (threads > 1)}",
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
