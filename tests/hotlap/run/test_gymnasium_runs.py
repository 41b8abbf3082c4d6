import json
import subprocess
from statistics import fmean

import av
import pytest

import hotlap
from benchmarks.host import HOTLAP
from hotlap_core.errors import UserError
from tests.hotlap.commands import Command, assert_tables_are_whole, rows_of
from tests.support import quick_and_long

# Red and green of one brightness, so that only a network that sees colour can score.
LIGHTS = """
import gymnasium, numpy as np

class Lights(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (24, 24, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2, start=5)
    screen = np.zeros((24, 24, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.green = self.np_random.integers(2)
        self.screen[:] = (0, 130, 0) if self.green else (255, 0, 0)
        return self.screen, {}

    def step(self, action):
        right = action == 5 + self.green
        return self.reset()[0], right, False, False, {}

gymnasium.register("Lights-v0", Lights, max_episode_steps=10)
"""


@pytest.mark.parametrize("how", quick_and_long(["--no-ray"], ["--ray", "--no-ray"]))
def test_a_colour_game_in_the_users_own_module_learns(tmp_path, how):
    (tmp_path / "my_game.py").write_text(LIGHTS)
    flags = ["--steps", 2500, "--warmup-steps", 200, "--discount", 0, "--run", "run", how]
    with Command("train", "my_game:Lights-v0", *flags, cwd=tmp_path) as command:
        assert "No video" in command.finish()
    command = [HOTLAP, "eval", "run", "--json"]
    episodes = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=60))["episodes"]
    assert episodes[0].keys() == {"score", "steps"}
    assert fmean(each["score"] for each in episodes) > 9
    assert_tables_are_whole(tmp_path / "run")


@pytest.mark.parametrize("recipe", ["default", pytest.param("rainbow", marks=pytest.mark.long)])
def test_cartpole_learns_and_resumes(tmp_path, recipe):
    hotlap.train("CartPole-v1", run=tmp_path, recipe=recipe, steps=3000, serial=True, device="cpu")
    hotlap.resume(tmp_path, steps=6000)
    assert fmean(each.score for each in hotlap.evaluate(tmp_path)) > 60  # random play scores 22
    assert list(rows_of(tmp_path, "episodes.csv")[0]) == ["episode", "env_steps", "steps", "score"]
    with pytest.raises(UserError, match="no tracks"):
        hotlap.evaluate(tmp_path, track="meadow")


def test_the_banana_study_follows_its_recipe_and_can_be_filmed(tmp_path):
    summary = hotlap.train("banana", run=tmp_path, recipe="original", steps=1500, serial=True)
    assert (summary.episodes, summary.updates) == (5, (1500 - 64) // 4)
    hotlap.evaluate(tmp_path, episodes=1, video=tmp_path / "film.mp4")
    with av.open(tmp_path / "film.mp4") as video:
        assert video.streams.video[0].frames == 300
    policy, game = hotlap.load_policy(tmp_path), hotlap.make_environment("banana")
    policy.begin(game.reset(seed=0)[0])
    assert policy.q_values().shape == (4,)
