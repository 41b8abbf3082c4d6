"""Which stored policy is the best, when the newest weights may not have been evaluated yet."""

import functools
import re
import sys
from pathlib import Path
from typing import NamedTuple

from actors.games.global_generators import global_generators_restored
from actors.greedy import SELECTION_SEEDS, play_greedily, playing, rank
from actors.policy import Policy
from hotlap.evaluation.endless_episodes import in_proportion
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.policies import weights_file
from hotlap.store.run_folder import read_settings
from hotlap.store.tables import EVALUATIONS, read_table
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.records import Counters
from hotlap_core.storage.weight_files import read_weights
from hotlap_core.transport.messages import Evaluation, Weights


class StoredPolicy(NamedTuple):
    path: Path
    env_steps: int | None
    """How long it had trained, unless it is a file from elsewhere."""


def is_evaluated(run: Path, counters: Counters) -> bool:
    """Whether the weights at these counts have had their evaluation."""
    counts = counters.env_steps, counters.updates
    rows = read_table(run, EVALUATIONS)
    return any((float(row["env_steps"]), float(row["updates"])) == counts for row in rows)


@global_generators_restored()
def evaluate_for_selection(settings: Settings, path: Path, counters: Counters) -> Evaluation:
    """Plays the round of episodes by which training picks its best policy."""
    architecture, arrays = read_weights(path)
    policy, version = Policy(architecture, arrays), counters.updates
    with playing(settings) as game:
        played = (
            play_greedily(game, policy, track, (SELECTION_SEEDS, version, number))
            for number, track in enumerate(game.evaluation_round)
        )
        episodes = list(in_proportion(game, played, counters.env_steps))
    weights = Weights(incarnation=0, version=version, arrays=arrays)
    return Evaluation(
        incarnation=0, env_steps=counters.env_steps, weights=weights, episodes=episodes
    )


@functools.lru_cache(16)
def _rank_of(settings: str, path: Path, counters: str) -> tuple[float, ...]:
    """By JSON, which can be a key. A file's name holds its checksum, so the answer lasts."""
    chosen, counts = Settings.model_validate_json(settings), Counters.model_validate_json(counters)
    return rank(evaluate_for_selection(chosen, path, counts).episodes)


def find_policy(
    run: Path, checkpoint: str = "best", changes: Overrides | None = None
) -> StoredPolicy:
    """A run that was interrupted, or is still training, has newer weights than it has evaluated."""
    path, kept = weights_file(run, checkpoint), Checkpoints(run).kept
    steps = {each.best.file: each.best.env_steps for each in kept if each.best}
    steps |= {each.state.learner_file: each.state.counters.env_steps for each in kept}
    snapshot = re.match(r"step-(\d+)-", path.name)
    found = StoredPolicy(path, int(snapshot[1]) if snapshot else steps.get(path.name))
    if checkpoint.casefold() != "best":
        return found
    latest = weights_file(run, "latest")
    best = next((each.best for each in kept if each.best and each.best.file == path.name), None)
    saved = next((each.state for each in kept if each.state.learner_file == latest.name), None)
    if not (best and saved) or is_evaluated(run, saved.counters):
        return found
    try:
        settings = read_settings(run, changes).model_dump_json()
        newer = _rank_of(settings, latest, saved.counters.model_dump_json())
    except UserError as error:  # using a policy has never needed its game, or its ROM
        taken = f"Taking the best policy up to step {best.env_steps:,}"
        print(f"{taken}, since newer weights cannot be evaluated here. {error}", file=sys.stderr)
        return found
    return StoredPolicy(latest, saved.counters.env_steps) if newer >= rank(best.episodes) else found
