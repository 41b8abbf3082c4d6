"""--weights: another run's policy, fitted to this run's actions by their buttons."""

import numpy as np

from actors.games.opening import facts_of
from hotlap.best_policy import find_policy
from hotlap.policies import read_first_weights
from hotlap.run_folder import holds_run
from hotlap_core.errors import UserError
from hotlap_core.layouts import dense_layers, stream_widths
from hotlap_core.records import Architecture, Chord
from hotlap_core.settings import Settings
from hotlap_core.weight_files import Arrays

# A new action begins a little worse than its model, so that the greedy choices stay the same.
_NEW_ACTION_HANDICAP = 0.01


def with_actions(theirs: Architecture, arrays: Arrays, buttons: list[Chord]) -> Arrays:
    """Each action takes the weights of the old one whose buttons are the most like its own."""
    assert theirs.buttons
    differences = np.array([[len({*new} ^ {*old}) for old in theirs.buttons] for new in buttons])
    models, fitted = differences.argmin(axis=1), dict(arrays)
    for part in ("", "_sigma") if theirs.noisy else ("",):
        for stream in stream_widths(theirs) if theirs.last_action else ():
            name = f"{next(iter(dense_layers(theirs, stream)))}.weight{part}"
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


def _assumed_buttons(settings: Settings, actions: int) -> list[Chord] | None:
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
    theirs.buttons = ours.buttons
    facts_of(settings).refuse_misfit(theirs)
    for name, value in ours:
        if value != getattr(theirs, name):
            raise UserError(
                f"The network in {settings.weights} has {name} = {getattr(theirs, name)}, and this "
                f"run's would have {value}. Change that setting or the recipe, or drop --weights."
            )
    return arrays
