import contextlib

import numpy as np
import pytest

import hotlap
from actors.games.racing.from_settings import emulator_opener, game_for
from hotlap.evaluation import showcase
from hotlap.store.policies import weights_file
from hotlap.viewing.play import PlaySession
from hotlap.viewing.protocol import PageInput, clock
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from tests.support import make_episode


def human_driving(run=None):
    game = game_for(Settings())
    return PlaySession(Settings(), game, emulator_opener(Settings(), game)(), run, "meadow")


def test_your_time_is_counted_as_the_agents_is_and_shown_beside_it(racer, stored_run):
    races = [make_episode(3600), make_episode(3000), make_episode(None)]
    stored = showcase.Showcase(
        weights_file=weights_file(stored_run, "best").name, episodes=races, lines={}
    )
    (stored_run / showcase.SHOWCASE_FILE).write_text(stored.model_dump_json())
    game, buttons, (_, info) = racer.game, [], racer.reset(options={"track": "meadow"})
    driver = racer.scripted_actions()
    while "race" not in info:
        *_, info = racer.step(action := next(driver))
        buttons += [game.actions[racer.action_names[action]]] * game.rules.frames_per_step
    scenes = (driving := human_driving(stored_run)).scenes()
    for held in buttons:
        driving.handle(PageInput(buttons=held))
        caption = next(scenes).caption
    assert caption.notice == "Finished."
    assert caption.facts["Your best"] in [clock(info["race"].race_frames - n) for n in range(4)]
    assert caption.facts["The agent"] == "0:50.00"


@pytest.mark.parametrize("emulator", ["snes9x", "bizhawk"])
def test_a_start_leads_to_the_very_picture_that_was_saved(tmp_path, monkeypatch, bizhawk, emulator):
    monkeypatch.chdir(tmp_path)
    scenes, random = (driving := human_driving()).scenes(), np.random.default_rng(0)
    for _ in range(60):
        driving.handle(PageInput(buttons=["B", *random.choice(["Left", "Right", "L"], 1)]))
        next(scenes)
    driving.handle(PageInput(buttons=()))
    driving.handle(PageInput(save="here"))
    expected = np.asarray(next(scenes).pictures[0])
    chosen = {"start": "starts/here.toml", "emulator": emulator, "bizhawk": bizhawk}
    with contextlib.closing(hotlap.make_environment("racer", "rgb_array", **chosen)) as game:
        game.reset(options={"track": "here"})
        np.testing.assert_equal(game.render() >> 3, expected >> 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('game = "fzero"\nholds = [{buttons = [], frames = 1}]', "a start for fzero, not racer"),
        ('game = "racer"\nholds = [' + "{buttons = [], frames = 36000}," * 7 + "]", "an hour"),
        ("steps = 5", "Unknown key 'steps'"),
    ],
)
def test_a_wrong_start_file_is_named(tmp_path, text, message):
    (tmp_path / "start.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        hotlap.make_environment("racer", start=tmp_path / "start.toml").reset()
