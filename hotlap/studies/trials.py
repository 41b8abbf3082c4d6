"""A trial is an ordinary serial run in a folder of its own, and then some greedy episodes."""

from pathlib import Path

from actors.games.opening import is_racing
from hotlap import jobs, run_folder
from hotlap.checkpoints import Checkpoints
from hotlap.choosing import choose_settings
from hotlap.evaluation import play, playing
from hotlap.policies import load_policy
from hotlap.tables import Tables
from hotlap.training import supervise
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.recipes import Layer
from hotlap_core.records import AnyEpisode, Record
from hotlap_core.settings import LEAST_CAPACITY, Settings
from hotlap_core.user_files import validated

_OF_THE_MACHINE = {"device", "cuda_graph", "bizhawk", "rom"}
_RACES_PER_TRACK = 5
_EPISODES = 30


class Outcome(Record):
    seconds: float
    episodes: list[AnyEpisode]


class Trial(Record):
    folder: Path
    settings: Settings
    episodes: int
    series: int
    """Of openings for the greedy episodes."""

    @property
    def outcome_file(self) -> Path:
        return self.folder / f"outcome-{self.settings.steps}-{self.episodes}.json"

    def outcome(self) -> Outcome | None:
        if not self.outcome_file.exists():
            return None
        return Outcome.model_validate_json(self.outcome_file.read_bytes())

    def at(self, steps: int) -> "Trial":
        """The same run, stopped early. It can be carried on afterwards."""
        return self.model_copy(
            update={"settings": self.settings.model_copy(update={"steps": steps})}
        )


def usual_episodes(training_tracks: list[str]) -> int:
    return _RACES_PER_TRACK * len(training_tracks) or _EPISODES


def trial_settings(chosen: Layer) -> Settings:
    if chosen.get("minutes"):
        raise UserError("Trials are given equal steps, not minutes. Use --steps.")
    if (chosen.get("actors") or 1) > 1:
        raise UserError("Each trial has one actor. --jobs says how many trials run at once.")
    settings = choose_settings(chosen | {"serial": True})
    if not settings.steps:
        raise UserError(f"{settings.game} has no default length. Give --steps.")
    # A ring that could never fill would only keep other trials from fitting in memory.
    most_rows = max(2 * settings.steps, settings.warmup_steps, LEAST_CAPACITY)
    capacity = min(settings.replay_capacity, most_rows)
    return validated(Settings, vars(settings) | {"replay_capacity": capacity}, "Settings")


def refuse_other_settings(trial: Trial) -> None:
    if run_folder.holds_run(trial.folder):
        stored = run_folder.read_chosen_settings(trial.folder).model_dump(exclude=_OF_THE_MACHINE)
        for name, value in stored.items():
            if value != (wanted := getattr(trial.settings, name)):
                raise UserError(
                    f"{trial.folder} was run with {name} = {value}, not {wanted}. "
                    "Choose another --run."
                )


def drop_unsaved_rows(trial: Trial) -> None:
    if run_folder.holds_run(folder := trial.folder):
        with run_folder.locked(folder):
            checkpoints = Checkpoints(folder)
            if not run_folder.missing_parts(folder, checkpoints):  # or the trial will be refused
                Tables(folder, is_racing(trial.settings.game)).cut_back(checkpoints.counters)


def run_trial(trial: Trial, keep_replay: bool = False) -> Outcome:
    """Goes on from wherever it got to before."""
    from hotlap.reports.page import write_report  # matplotlib is slow to load

    if not (outcome := trial.outcome()):
        settings, folder = trial.settings, trial.folder
        folder.mkdir(parents=True, exist_ok=True)
        if not run_folder.holds_run(folder):
            run_folder.begin(folder, settings)
        changes = settings.model_dump(include={"steps", *_OF_THE_MACHINE}, exclude_none=True)
        with jobs.resumed(folder, changes | {"emulator": settings.emulator}) as job:
            summary = supervise(job, refresh_report=False)
        with playing(job.fit.settings) as environment:
            policy = load_policy(folder, "best")
            episodes = list(play(environment, policy, trial.episodes, series=trial.series))
        write_report(folder)
        outcome = Outcome(seconds=summary.seconds, episodes=episodes)
        if not keep_replay:
            Checkpoints(folder).drop_replay()
        write_atomically(trial.outcome_file, outcome.model_dump_json())
    return outcome
