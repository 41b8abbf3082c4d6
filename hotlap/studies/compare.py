"""`hotlap compare`: which variant is better, and by how much?"""

import collections
from pathlib import Path
from statistics import fmean

from actors.games.gymnasium.environment import BANANA
from actors.games.registry import facts_of, game_source
from actors.greedy import REPORT_SEEDS
from hotlap.cluster.commands import join_cluster
from hotlap.launch.launcher import HEAD
from hotlap.run.resolve_settings import refuse_mixed_recipes, user_overrides
from hotlap.studies import study_setup
from hotlap.studies.compare_results import publish
from hotlap.studies.options import StudyOptions
from hotlap.studies.trial_results import WINDOW_EPISODES, read_scores, result_of
from hotlap.studies.trials import (
    Trial,
    drop_unsaved_rows,
    episode_count,
    refuse_other_settings,
    trial_settings,
)
from hotlap.studies.variants import parse_variants
from hotlap.terminal.output import say
from hotlap_core.config.recipes import Overrides, overlay
from hotlap_core.config.settings import Settings
from hotlap_core.errors import RunError, UserError
from hotlap_core.records import Record

FAILURE_FILE = "failure.txt"


class ComparePlan(Record):
    trials: list[Trial]
    slots: dict[str, int]
    """Trials at once, by the label of the Ray node."""
    cluster: str | None
    """The address of a running head. Without one, a private Ray is started."""


def variant_settings(flags: Overrides, config: Path | None, variants: str) -> dict[str, Settings]:
    """Flags hold for every variant, over its own settings, which are over the config file's."""
    game = game_source(user_overrides(flags, config).get("game", Settings().game))
    stored, flags = user_overrides({}, config), user_overrides(flags, None)
    recipe = {"recipe": flags.pop("recipe")} if "recipe" in flags else {}
    study = {"recipe": "original"} if game == BANANA else {}
    # Not a variant's own length, which would make the order of the list matter.
    steps = trial_settings(overlay(study, stored, recipe, flags)).steps
    every: dict[str, Settings] = {}
    for name, overrides in parse_variants(variants, flags):
        if game_source(own := overrides.pop("game", game)) != game:
            raise UserError(
                f"The variant '{name}' is for the game {own}, and this study is of {game}. "
                "A study has one game: name it in the command, or take it out of the variant."
            )
        refuse_mixed_recipes([stored, overrides], f"{config} and the variant '{name}'")
        every[name] = trial_settings(
            overlay(study, stored, recipe, overrides, flags, {"steps": steps})
        )
    return every


class _Log:
    """Prints each trial's mean score every 100 episodes, and its end."""

    def __init__(self, trials: dict[tuple[str, int], Trial]) -> None:
        self._unfinished = {key: each for key, each in trials.items() if not each.outcome()}
        self._total = len(trials)
        self._printed: collections.Counter[tuple[str, int]] = collections.Counter()
        self._width = max(len(name) for name, _ in trials)
        self.failures: list[str] = []

    def catch_up(self) -> None:
        for key, trial in list(self._unfinished.items()):
            who, failure = f"{key[0]:<{self._width}}  seed {key[1]}", trial.folder / FAILURE_FILE
            outcome, scores = trial.outcome(), read_scores(trial.folder, self._printed[key])
            for end in range(WINDOW_EPISODES, len(scores) + 1, WINDOW_EPISODES):
                self._printed[key] += WINDOW_EPISODES
                mean = fmean(scores[end - WINDOW_EPISODES : end])
                say(f"{who}  episode {self._printed[key]:>5}  mean score {mean:.2f}")
            if outcome or failure.exists():
                del self._unfinished[key]
                count = f"({self._total - len(self._unfinished)} of {self._total})"
                if outcome:
                    say(f"{who}  done in {outcome.seconds:.0f} s {count}")
                else:
                    self.failures.append(f"{who}  failed: {failure.read_text(encoding='utf-8')}")
                    say(f"{self.failures[-1]} {count}")


def compare(
    flags: Overrides, options: StudyOptions, variants: str, seeds: int, cluster: bool
) -> None:
    every = variant_settings(flags, options.config, variants)
    first = next(iter(every.values()))
    game = facts_of(first)
    study_setup.check_trial_count(seeds * len(every), seeds)
    episodes = episode_count(options.episodes, game.training_tracks)
    folder = study_setup.choose_folder(options.run, f"compare-{game.name}", every)
    # Seed by seed, so that a study that is cut short has as much of each variant.
    trials = {
        (name, seed): Trial(
            folder=folder.absolute() / name / f"seed-{seed}",
            settings=trial_settings(vars(settings) | {"seed": seed}),
            episodes=episodes,
            series=REPORT_SEEDS,
        )
        for seed in range(first.seed, first.seed + seeds)
        for name, settings in every.items()
    }
    for trial in trials.values():
        refuse_other_settings(trial)
    slots = {HEAD: study_setup.trials_at_once(list(every.values()), options.jobs)}
    access = join_cluster(slots) if cluster else None
    with study_setup.study_folder(folder, first):
        log, left = _Log(trials), [each for each in trials.values() if not each.outcome()]
        say(
            f"Comparing {', '.join(every)} on {game.name}, over {seeds} seed{'s' * (seeds > 1)} of "
            f"{first.steps:,} steps, in {folder}\n{len(left)} of {len(trials)} trials are left, "
            f"and {sum(slots.values())} run at once."
        )
        for trial in left:
            (trial.folder / FAILURE_FILE).unlink(missing_ok=True)
            drop_unsaved_rows(trial)  # now, or the log would print episodes that are played again
        plan = ComparePlan(trials=left, slots=slots, cluster=access.address if access else None)
        module, token = "hotlap.studies.compare_tasks", access.token if access else None
        for _ in study_setup.run_study(module, plan, folder, token) if left else ():
            log.catch_up()
        done = [
            (name, trials[name, seed]) for name in every for each, seed in trials if each == name
        ]
        results = [result_of(name, trial, game) for name, trial in done if trial.outcome()]
        if results:
            publish(results, game, folder)
    if log.failures:
        raise RunError(f"{len(log.failures)} of {len(trials)} trials failed. {log.failures[0]}")
