"""`hotlap watch`: a run's newest policy, playing at the game's own speed."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from actors.emulators.base import Picture
from actors.games.environment import Environment
from actors.games.registry import facts_of, kind_of
from actors.greedy import REPORT_SEEDS, greedy_steps, playing
from actors.policy import Policy
from hotlap.evaluation import agent_view
from hotlap.evaluation.episodes import match_track
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.policies import load_policy
from hotlap.store.run_folder import read_settings
from hotlap.viewing.protocol import Caption, PageInput, Scene, clock
from hotlap.viewing.server import serve
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.errors import UserError
from hotlap_core.records import Episode, Race

_EVERY_TRACK = "Each training track in turn"
_IDLE_SECONDS = 0.1
_RETRY_SECONDS = 1.0


def _outcome(episode: Episode) -> str:
    if not isinstance(episode, Race):
        return f"score {episode.score:,g}"
    if episode.race_frames:
        return f"{episode.track} in {clock(episode.race_frames)}"
    return f"{episode.track}, out after {episode.laps:.1f} laps"


class WatchSession:
    def __init__(
        self, run: Path, environment: Environment, tracks: dict[str, int | None], track: str | None
    ) -> None:
        self._run, self._environment = run, environment
        self._title = run.resolve().name
        self._references, self._tracks = tracks, [_EVERY_TRACK, *tracks] if tracks else []
        self._chosen = track or _EVERY_TRACK
        self._paused = self._start_again = False
        self._facts: dict[str, str] = {}

    def handle(self, command: PageInput) -> None:
        if command.track in self._tracks:
            self._chosen, self._start_again, self._paused = str(command.track), True, False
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
            notice=notice,
        )

    def _progress(self, track: str | None) -> dict[str, str]:
        environment, episode = self._environment, self._environment.episode()
        if not (isinstance(episode, Race) and track):
            return {"Step": f"{episode.steps:,}", "Score": f"{episode.score:,g}"}
        reference = self._references[track]
        return {
            "Track": track,
            "Time": clock(episode.steps * environment.frames_per_step),
            "Scripted driver": clock(reference) if reference else "-",
            "Laps": f"{episode.laps:.1f}",
        }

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
                    yield Scene(caption.model_copy(update={"paused": True}), [], _IDLE_SECONDS)
            shots.clear()
            if self._start_again:
                return
            if result:
                self._facts["Last"] = _outcome(result)

    def scenes(self) -> Iterator[Scene]:
        in_turn = itertools.cycle(self._environment.evaluation_round)
        for number in itertools.count():
            try:
                newest, policy = Checkpoints(self._run).newest, load_policy(self._run, "latest")
                if newest:
                    self._facts["Trained for"] = f"{newest.state.counters.env_steps:,} steps"
                track = next(in_turn) if self._chosen == _EVERY_TRACK else self._chosen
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
        serve(WatchSession(run, environment, kind_of(settings.game).tracks(settings), track), port)
