"""--weights: another run's policy, fitted to this run's actions by their buttons."""

import numpy as np

from actors.games.registry import facts_of
from hotlap.evaluation.best_policy import find_policy
from hotlap.store.policies import read_first_weights
from hotlap.store.run_folder import holds_run
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.network import Network
from hotlap_core.records import ButtonSet
from hotlap_core.storage.weight_files import Arrays

# A new action begins a little worse than its model, so that the greedy choices stay the same.
_NEW_ACTION_HANDICAP = 0.01


def with_actions(theirs: Architecture, arrays: Arrays, buttons: list[ButtonSet]) -> Arrays:
    """Each action takes the weights of the old one whose buttons are the most like its own."""
    assert theirs.buttons
    differences = np.array([[len({*new} ^ {*old}) for old in theirs.buttons] for new in buttons])
    models, fitted = differences.argmin(axis=1), dict(arrays)
    for part in ("", "_sigma") if theirs.noisy else ("",):
        for first, *_ in Network(theirs).streams.values() if theirs.last_action else ():
            name = f"{first.name}.weight{part}"
            seen, last_action = np.split(fitted[name], [-theirs.actions], axis=1)
            fitted[name] = np.hstack([seen, last_action[:, models]])
        for name in (f"advantage.output.weight{part}", f"advantage.output.bias{part}"):
            rest = fitted[name].shape[1:]
            fitted[name] = (
                fitted[name].reshape(theirs.actions, -1, *rest)[models].reshape(-1, *rest)
            )
    # For a distribution, a tilt towards its lower atoms does the same.
    tilt = np.linspace(-1, 1, theirs.atoms) if theirs.atoms else 1
    handicaps = np.outer(differences.min(axis=1) > 0, tilt) * _NEW_ACTION_HANDICAP
    fitted["advantage.output.bias"] -= handicaps.ravel().astype(np.float32)
    return fitted


def _assumed_buttons(settings: Settings, actions: int) -> list[ButtonSet] | None:
    """Weights of format 1 do not name their buttons. They could only have the basic controls."""
    for dropped in (settings.drop_actions, None):
        basic = {"controls": "basic", "drop_actions": dropped, "mirror": False}
        if (facts := facts_of(settings.model_copy(update=basic))).actions == actions:
            return facts.buttons
    return None


def fitting_weights(settings: Settings, ours: Architecture) -> Arrays | None:
    if not settings.weights:
        return None
    is_run = holds_run(source := settings.weights)
    theirs, arrays = read_first_weights(find_policy(source).path if is_run else source)
    if ours.buttons and (buttons := theirs.buttons or _assumed_buttons(settings, theirs.actions)):
        arrays = with_actions(theirs.model_copy(update={"buttons": buttons}), arrays, ours.buttons)
        theirs.actions = ours.actions
    theirs.buttons, theirs.action_masks = ours.buttons, ours.action_masks
    facts_of(settings).check_fits(theirs)
    for name, value in ours:
        if value != getattr(theirs, name):
            raise UserError(
                f"The network in {settings.weights} has {name} = {getattr(theirs, name)}, and this "
                f"run's would have {value}. Change that setting or the recipe, or drop --weights."
            )
    return arrays
