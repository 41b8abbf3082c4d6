import json

import numpy as np
import pytest

import hotlap
from benchmarks.inputs import RACER
from hotlap.cli import main
from hotlap.run.first_weights import fitting_weights
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.run_folder import read_settings
from hotlap_core.model.network import weight_shapes
from hotlap_core.records import Episode
from hotlap_core.storage.weight_files import read_weights
from hotlap_core.transport.messages import Evaluation, Weights
from tests.support import make_episode


def evaluation(architecture, env_steps, episodes):
    """Of weights that all equal the number of steps."""
    shapes = weight_shapes(architecture).items()
    arrays = {name: np.full(shape, env_steps, np.float32) for name, shape in shapes}
    weights = Weights(incarnation=0, version=env_steps, arrays=arrays)
    return Evaluation(incarnation=0, env_steps=env_steps, weights=weights, episodes=episodes)


def test_the_best_evaluation_is_kept_with_its_own_weights_and_a_tie_goes_to_the_later(tmp_path):
    checkpoints, kept = Checkpoints(tmp_path), []
    checkpoints.folder.mkdir()
    for steps, frames in enumerate((None, 4000, 3000, 3500, None, 3000), 1):
        checkpoints.consider(evaluation(RACER, steps, [make_episode(frames)]), RACER)
        _, arrays = read_weights(checkpoints.folder / checkpoints.best.file)
        assert arrays["value.output.bias"] == checkpoints.best.env_steps
        kept.append(checkpoints.best.env_steps)
    assert kept == [1, 2, 3, 3, 3, 6]


@pytest.mark.parametrize(("early_score", "step"), [(1, 300), (501, 7)])
def test_the_newest_weights_of_an_interrupted_run_are_judged_before_best_is_used(
    tmp_path, capsys, early_score, step
):
    quick = {"steps": 300, "warmup_steps": 200, "serial": True, "evaluation_share": 0}
    checkpoints = Checkpoints(hotlap.train("CartPole-v1", run=tmp_path, **quick).run)
    architecture = checkpoints.newest.architecture
    early = evaluation(architecture, 7, [Episode(steps=1, score=early_score)])
    checkpoints.consider(early, architecture)
    checkpoints.commit(checkpoints.newest.model_copy(update={"best": checkpoints.best}))
    capsys.readouterr()

    main.evaluate(tmp_path, episodes=1, as_json=True)
    assert json.loads(capsys.readouterr().out)["policy_step"] == step
    main.evaluate(tmp_path, episodes=1)
    assert f"after {step} steps" in capsys.readouterr().out
    best, latest = (hotlap.load_policy(tmp_path, each).q_values() for each in ("best", "latest"))
    assert np.array_equal(best, latest) == (step == 300)
    onwards = read_settings(tmp_path).model_copy(update={"weights": tmp_path})
    assert (fitting_weights(onwards, architecture)["value.output.bias"] == 7) == (step == 7)
    hotlap.report(tmp_path)
    shown = json.loads((tmp_path / "showcase.json").read_text())["weights_file"]
    assert shown.startswith("learner" if step == 300 else "best")
