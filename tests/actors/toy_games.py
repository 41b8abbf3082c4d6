"""Small Gymnasium games, put together from a space and a function that gives the observation."""

import gymnasium
from gymnasium import spaces


class Toy(gymnasium.Env):
    """A coin is tossed at each step, and `show` turns it into the observation."""

    def __init__(self, space, show, actions, pay, info):
        self.observation_space, self.action_space = space, actions
        self._show, self._pay, self._info = show, pay, info

    def _toss(self):
        self.coin = int(self.np_random.integers(2))
        return self._show(self.coin)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._toss(), self._info(self.coin)

    def step(self, action):
        reward = self._pay(self.coin, action)
        return self._toss(), reward, False, False, self._info(self.coin)


def register_toy(
    monkeypatch,
    space=None,
    show=int,
    actions=None,
    pay=lambda coin, action: float(action == coin),
    info=lambda coin: {},
    kind=Toy,
    limit=8,
):
    """Returns its id. It is registered until the test ends."""
    parts = {"show": show, "pay": pay, "info": info}
    parts["space"] = spaces.Discrete(2) if space is None else space
    parts["actions"] = spaces.Discrete(2) if actions is None else actions
    spec = gymnasium.envs.registration.EnvSpec(
        "Toy-v0", kind, max_episode_steps=limit, kwargs=parts
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    return spec.id
