"""`hotlap watch`: a run's newest policy, playing at the game's own speed."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from actors.emulators.base import Picture
from actors.games.environment import Environment
from actors.games.racing.environment import RacingEnv
from actors.games.registry import facts_of, kind_of
from actors.greedy import REPORT_SEEDS, greedy_steps, playing
from actors.policy import Policy
from hotlap.evaluation import agent_view
from hotlap.evaluation.episodes import match_track
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.policies import load_policy
from hotlap.store.run_folder import read_settings
from hotlap.viewing.protocol import Caption, PageInput, Scene
from hotlap.viewing.race_facts import known_times, outcome
from hotlap.viewing.server import serve
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.errors import UserError

_EVERY_TRACK = "Each training track in turn"
_IDLE_SECONDS = 0.1
_RETRY_SECONDS = 1.0


class WatchSession:
    def __init__(
        self, run: Path, environment: Environment, tracks: list[str], track: str | None
    ) -> None:
        self._run, self._environment = run, environment
        self._title = run.resolve().name
        self._tracks = [_EVERY_TRACK, *tracks] if tracks else []
        self._chosen = track or _EVERY_TRACK
        self._paused = self._start_again = self._same_track = False
        self._result = ""
        self._facts: dict[str, str] = {}

    def handle(self, command: PageInput) -> None:
        if command.track in self._tracks:
            self._chosen, self._start_again, self._paused = str(command.track), True, False
        if command.restart:
            self._start_again, self._same_track, self._paused = True, True, False
        if command.dismiss:
            self._result = ""
        if command.paused is not None:
            self._paused = command.paused

    def _caption(
        self, facts: dict[str, str], bars: list[agent_view.Bar], notice: str = ""
    ) -> Caption:
        return Caption(
            title=self._title,
            tracks=self._tracks,
            track=self._chosen,
            paused=self._paused,
            facts=facts | self._facts,
            bars=bars,
            result=self._result,
            notice=notice,
        )

    def _progress(self, track: str | None) -> dict[str, str]:
        if not (isinstance(race := self._environment, RacingEnv) and track):
            episode = race.episode()
            return {"Step": f"{episode.steps:,}", "Score": f"{episode.score:,g}"}
        own = {
            "Track": track,
            "Time": str(race.stopwatch.now),
            "Laps": f"{race.episode().laps:.1f}",
        }
        return own | known_times(race, track)

    def _outcome(self) -> str:
        if isinstance(game := self._environment, RacingEnv):
            return outcome(game)
        return f"The last episode scored {game.episode().score:,g}."

    def _episode(self, policy: Policy, track: str | None, number: int) -> Iterator[Scene]:
        environment, shots = (
            self._environment,
            list[tuple[list[Image.Image], list[agent_view.Bar]]](),
        )

        def shoot(picture: Picture) -> None:
            pictures = [Image.fromarray(picture), *agent_view.seen_frames(policy)]
            shots.append((pictures, agent_view.bars(policy, environment.action_names)))

        environment.on_picture, self._start_again = shoot, False
        for result in greedy_steps(environment, policy, track, (REPORT_SEEDS, number)):
            for pictures, bars in shots:
                caption = self._caption(self._progress(track), bars)
                yield Scene(caption, pictures, 1 / environment.video_frames_per_second)
                while self._paused:
                    yield Scene(self._caption(self._progress(track), bars), pictures, _IDLE_SECONDS)
            shots.clear()
            if self._start_again:
                return
            if result:
                self._result = self._outcome()

    def scenes(self) -> Iterator[Scene]:
        in_turn = itertools.cycle(self._environment.evaluation_round)
        track = None
        for number in itertools.count():
            try:
                newest, policy = Checkpoints(self._run).newest, load_policy(self._run, "latest")
                if newest:
                    self._facts["Trained for"] = f"{newest.state.counters.env_steps:,} steps"
                if self._chosen != _EVERY_TRACK:
                    track = self._chosen
                elif not (self._same_track and track):
                    track = next(in_turn)
                self._same_track = False
                yield from self._episode(policy, track, number)
            except UserError as error:  # no checkpoint yet, or a track that cannot be reached
                yield Scene(self._caption({}, [], str(error)), [], _RETRY_SECONDS)


def watch(run: Path, track: str | None, port: int, changes: Overrides) -> None:
    settings = read_settings(run := expanded(run), changes)
    track = match_track(settings, track)
    if newest := Checkpoints(run).newest:
        facts_of(settings).check_fits(newest.architecture)
    with playing(settings, rendered=True) as environment:
        environment.begin_evaluation(track or environment.evaluation_round[0], [0])
        environment.render()  # a game that cannot draw is refused here
        serve(
            WatchSession(run, environment, [*kind_of(settings.game).tracks(settings)], track), port
        )
