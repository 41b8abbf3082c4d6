"""`hotlap play`: a person at the wheel, timed as the agent is."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from actors.emulators.base import Button
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import open_race
from actors.games.racing.game_clock import real_time
from actors.games.racing.marshal import Marshal
from actors.games.racing.stopwatch import Reading
from actors.games.racing.tapes import held
from actors.games.registry import facts_of
from actors.greedy import playing
from actors.policy import Policy
from hotlap.evaluation.best_policy import find_policy
from hotlap.evaluation.episodes import match_track
from hotlap.evaluation.playback import require_race
from hotlap.run.resolve_settings import resolve_settings
from hotlap.store.policies import read_policy
from hotlap.store.run_folder import newest_run, read_chosen_settings, read_settings
from hotlap.terminal.output import say
from hotlap.viewing.protocol import Caption, PageInput, Scene
from hotlap.viewing.race_facts import known_times, outcome
from hotlap.viewing.rival import Rival
from hotlap.viewing.saving import save_movie, save_start
from hotlap.viewing.server import serve
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError

POWER_ON = "From power-on"
_FRAME_SECONDS, _IDLE_SECONDS = 1 / 60, 0.05
_DEAF_SCENES = 20
"""After a race, so that a key meant for its last bend does not dismiss the result."""

Agent = tuple[RacingEnv, Policy]


class PlaySession:
    def __init__(
        self, settings: Settings, race: RacingEnv, agent: Agent | None, track: str
    ) -> None:
        self._settings, self._race, self._agent = settings, race, agent
        self._marshal = Marshal(race, race.game.tracks)
        self._best: dict[str, Reading] = {}
        self._rival: Rival | None = None
        self._held: set[Button] = set()
        self._begin(track)

    def _begin(self, track: str) -> None:
        self._notice, self._result, self._paused, self._deaf_scenes = "", "", False, 0
        self._tapped: set[Button] = set()
        self._chosen, self._can_save = track, True
        try:
            if track != POWER_ON:
                self._can_save = self._marshal.go_to_grid(track)
        except UserError as error:
            self._chosen = POWER_ON
            self._notice = f"{error} Or drive to the grid from here, and save a start."
        if self._chosen == POWER_ON:
            self._marshal.power_on()
            self._marshal.play(())
        # The clock runs from the grid's first frame, so the race waits for a button.
        self._is_waiting = self._chosen != POWER_ON

    def handle(self, command: PageInput) -> None:
        if command.restart or command.track in (POWER_ON, *self._race.game.tracks):
            self._begin(self._chosen if command.restart else str(command.track))
        if command.buttons is not None:
            pressed, self._held = set(command.buttons) - self._held, set(command.buttons)
            self._tapped |= pressed  # or a quick tap could fall between two frames
        if command.dismiss and self._result and not self._deaf_scenes:
            self._result, self._tapped = "", set()
        if command.paused is not None:
            self._paused = command.paused
        for name, save in ((command.save, save_start), (command.save_movie, save_movie)):
            if name is not None:
                try:
                    if not self._can_save:
                        raise UserError("This track loads a save state, which buttons cannot do.")
                    self._notice = save(self._settings, name.strip(), self._marshal.tape)
                    say(self._notice)
                except UserError as error:
                    self._notice = f"Not saved. {error}"

    def _advance(self) -> None:
        marshal, was_racing = self._marshal, self._marshal.is_racing
        marshal.play(held(self._held | self._tapped))
        self._tapped = set()
        if was_racing and marshal.track and not marshal.is_racing:
            self._result, self._deaf_scenes = outcome(self._race), _DEAF_SCENES
            if (stopwatch := self._race.stopwatch).is_finished:
                now = stopwatch.now
                self._best[marshal.track] = min(now, self._best.get(marshal.track, now))

    def _rivals_facts(self, track: str) -> dict[str, str]:
        if not (self._agent and track in self._agent[0].game.tracks):
            return {}
        if not (self._rival and self._rival.track == track):
            self._rival = Rival(*self._agent, track)
        self._rival.drive_on()
        now = self._race.stopwatch.now
        return {
            "Behind the agent": self._rival.split(self._race.progress.distance, now),
            "The agent": self._rival.result(has_clock=now.hundredths is not None),
        }

    def _facts(self) -> dict[str, str]:
        if not (track := self._marshal.track):
            return {"Since power-on": real_time(len(self._marshal.tape))}
        own = {
            "Track": track,
            "Your time": str(self._race.stopwatch.now),
            "Your best": str(self._best.get(track, "-")),
        }
        return own | self._rivals_facts(track) | known_times(self._race, track)

    def scenes(self) -> Iterator[Scene]:
        while True:
            self._is_waiting &= not (self._held or self._tapped)
            self._deaf_scenes = max(0, self._deaf_scenes - 1)
            if moving := not (self._is_waiting or self._paused or self._result):
                self._advance()
            caption = Caption(
                title=self._race.game.name,
                human_driving=True,
                tracks=[*self._race.game.tracks, POWER_ON],
                track=self._chosen,
                paused=self._paused,
                facts=self._facts(),
                result=self._result,
                notice=self._notice or ("Hold X to start the race." if self._is_waiting else ""),
            )
            pictures = [Image.fromarray(self._race.picture)]
            yield Scene(caption, pictures, _FRAME_SECONDS if moving else _IDLE_SECONDS)


@contextlib.contextmanager
def _agent_of(run: Path | None, flags: Overrides) -> Iterator[Agent | None]:
    """A run that cannot race here is no reason not to play."""
    with contextlib.ExitStack() as stack:
        agent = None
        try:
            if run:
                changes = {name: value for name, value in flags.items() if name != "game"}
                own = read_settings(run, changes)
                policy = Policy(*read_policy(find_policy(run, "best", changes).path))
                facts_of(own).check_fits(policy.architecture)
                race = stack.enter_context(playing(own))
                assert isinstance(race, RacingEnv)
                agent = race, policy
                say(f"The agent is the best policy of {run}.")
        except UserError as error:
            say(f"The agent of {run} will not race you. {error}")
        yield agent


def play(flags: Overrides, run: Path | None, track: str | None, power_on: bool, port: int) -> None:
    run = run and expanded(run)
    settings = read_settings(run, flags) if run and "game" not in flags else resolve_settings(flags)
    if run and "game" in flags and read_chosen_settings(run).game != settings.game:
        raise UserError(f"{run} is not a run of {settings.game}. Drop the game or --run.")
    require_race(settings, "hotlap play")
    track = POWER_ON if power_on else match_track(settings, track)
    with (
        contextlib.closing(open_race(settings)) as race,
        _agent_of(run or newest_run(settings.game), flags) as agent,
    ):
        serve(PlaySession(settings, race, agent, track or race.game.training_tracks[0]), port)
