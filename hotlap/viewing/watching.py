"""`hotlap watch`: a run's newest policy, playing at the game's own speed."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from actors.emulators.base import Picture
from actors.games.opening import facts_of
from actors.games.playable import Playable
from actors.games.racing import RacingEnv
from actors.greedy import REPORTING, greedy_steps
from actors.policy import Policy
from hotlap.checkpoints import Checkpoints
from hotlap.evaluation import match_track, playing
from hotlap.policies import load_policy
from hotlap.run_folder import read_settings
from hotlap.viewing import mind
from hotlap.viewing.scenes import Caption, Order, Scene, clock
from hotlap.viewing.server import serve
from hotlap_core.errors import UserError
from hotlap_core.recipes import Layer
from hotlap_core.records import Episode, Race
from hotlap_core.spelling import expanded

_EVERY_TRACK = "Each training track in turn"
_IDLE_SECONDS = 0.1
_RETRY_SECONDS = 1.0


def _outcome(episode: Episode) -> str:
    if not isinstance(episode, Race):
        return f"score {episode.score:,g}"
    if episode.race_frames:
        return f"{episode.track} in {clock(episode.race_frames)}"
    return f"{episode.track}, out after {episode.laps:.1f} laps"


class Watching:
    def __init__(self, run: Path, environment: Playable, track: str | None) -> None:
        self._run, self._environment = run, environment
        self._title = run.resolve().name
        self._tracks: list[str] = []
        if isinstance(environment, RacingEnv):
            self._tracks = [_EVERY_TRACK, *environment.game.tracks]
        self._chosen = track or _EVERY_TRACK
        self._paused = self._start_again = False
        self._facts: dict[str, str] = {}

    def obey(self, order: Order) -> None:
        if order.track in self._tracks:
            self._chosen, self._start_again, self._paused = str(order.track), True, False
        if order.paused is not None:
            self._paused = order.paused

    def _caption(self, facts: dict[str, str], bars: list[mind.Bar], notice: str = "") -> Caption:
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
        if not (isinstance(environment, RacingEnv) and isinstance(episode, Race) and track):
            return {"Step": f"{episode.steps:,}", "Score": f"{episode.score:,g}"}
        reference = environment.game.tracks[track].reference_frames
        return {
            "Track": track,
            "Time": clock(episode.steps * environment.game.rules.frames_per_step),
            "Scripted driver": clock(reference) if reference else "-",
            "Laps": f"{episode.laps:.1f}",
        }

    def _episode(self, policy: Policy, track: str | None, number: int) -> Iterator[Scene]:
        environment, shots = self._environment, list[tuple[list[Image.Image], list[mind.Bar]]]()

        def shoot(picture: Picture) -> None:
            pictures = [Image.fromarray(picture), *mind.seen_frames(policy)]
            shots.append((pictures, mind.bars(policy, environment.action_names)))

        environment.camera, self._start_again = shoot, False
        for result in greedy_steps(environment, policy, track, (REPORTING, number)):
            for pictures, bars in shots:
                caption = self._caption(self._progress(track), bars)
                yield Scene(caption, pictures, 1 / environment.film_frames_per_second)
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
                    self._facts["Trained for"] = f"{newest.snapshot.counters.env_steps:,} steps"
                track = next(in_turn) if self._chosen == _EVERY_TRACK else self._chosen
                yield from self._episode(policy, track, number)
            except UserError as error:  # no checkpoint yet, or a track that cannot be reached
                yield Scene(self._caption({}, [], str(error)), [], _RETRY_SECONDS)


def watch(run: Path, track: str | None, port: int, changes: Layer) -> None:
    settings = read_settings(run := expanded(run), changes)
    track = match_track(settings, track)
    if newest := Checkpoints(run).newest:
        facts_of(settings).refuse_misfit(newest.architecture)
    with playing(settings, filmed=True) as environment:
        environment.begin_evaluation(track or environment.evaluation_round[0], [0])
        environment.render()  # a game that cannot draw is refused here
        serve(Watching(run, environment, track), port)
