"""Films a race to publish: every frame, enlarged sharply, above the clock and the buttons."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from actors.emulators.base import SCREEN_COLUMNS, SCREEN_ROWS, Picture, on_one_pad
from actors.games.racing.environment import RacingEnv
from actors.games.racing.game_clock import FRAMES_PER_SECOND
from actors.games.racing.tapes import Held
from hotlap.evaluation.video import Quality, filming

_STRIP_ROWS = 16
_QUALITY = Quality(rows=4 * (SCREEN_ROWS + _STRIP_ROWS), preset="veryfast", crf=18)
_BACKGROUND, _RELEASED, _TEXT, _HELD = (16, 18, 24), (52, 58, 72), (226, 232, 240), (255, 196, 48)
_FONT = ImageFont.load_default_imagefont()
_MARKS = {"Left": "<", "Right": ">", "Up": "^", "Down": "v"} | {name: name for name in "LRYBXA"}
_KEY_COLUMNS = 12


@functools.lru_cache(256)
def _keys(buttons: Held) -> Image.Image:
    strip, pad = Image.new("RGB", (SCREEN_COLUMNS, _STRIP_ROWS), _BACKGROUND), on_one_pad(buttons)
    draw = ImageDraw.Draw(strip)
    for place, (name, mark) in enumerate(_MARKS.items(), -len(_MARKS)):
        left, is_held = SCREEN_COLUMNS - 2 + place * _KEY_COLUMNS, name in pad
        draw.rectangle((left, 2, left + 9, _STRIP_ROWS - 3), _HELD if is_held else _RELEASED)
        draw.text((left + 2, 2), mark, _BACKGROUND if is_held else _TEXT, _FONT)
    return strip


def _framed(picture: Picture, caption: str, buttons: Held) -> Image.Image:
    whole = Image.new("RGB", (SCREEN_COLUMNS, SCREEN_ROWS + _STRIP_ROWS))
    whole.paste(Image.fromarray(picture))
    whole.paste(_keys(buttons), (0, SCREEN_ROWS))
    ImageDraw.Draw(whole).text((4, SCREEN_ROWS + 2), caption, _TEXT, _FONT)
    return whole


@contextlib.contextmanager
def filming_game(race: RacingEnv, path: Path, label: str = "") -> Iterator[None]:
    """The label is a word beside the clock."""

    def draw(picture: Picture) -> Image.Image:
        return _framed(picture, f"{race.stopwatch.now}  {label}", race.buttons)

    usual, race.video_frames_per_second = race.video_frames_per_second, FRAMES_PER_SECOND
    try:
        with filming(race, path, draw, _QUALITY):
            yield
    finally:
        race.video_frames_per_second = usual
