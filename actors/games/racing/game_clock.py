"""Times as racers write them. A game's own clock need not run at the speed of a real one."""

import re

from actors.emulators.base import Values

FRAMES_PER_SECOND = 60
CLOCK_VARIABLES = {"clock_minutes": 6000, "clock_seconds": 100, "clock_hundredths": 1}
"""With the hundredths of a second that each counts."""
_TYPED_TIME = re.compile(
    r"(\d{1,2}) *['\u2019\u2032:] *([0-5]\d) *(?:''|[\"\u201d\u2033.]) *(\d\d)"
)


def read_clock(values: Values) -> int | None:
    """In hundredths of a second. None for a game whose file names no clock."""
    if not CLOCK_VARIABLES.keys() <= values.keys():
        return None
    return sum(values[name] * worth for name, worth in CLOCK_VARIABLES.items())


def game_time(hundredths: int) -> str:
    return f"{hundredths // 6000}'{hundredths // 100 % 60:02}\"{hundredths % 100:02}"


def real_time(frames: float) -> str:
    minutes, hundredths = divmod(round(100 * frames / FRAMES_PER_SECOND), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


def shown_time(frames: int, hundredths: int | None) -> str:
    """On the game's clock if it has one, since that is the one on the screen."""
    return real_time(frames) if hundredths is None else game_time(hundredths)


def checked_game_time(text: str) -> str:
    """Also takes 1:57.96, which needs no escape in TOML, and a word processor's quotes."""
    if not (typed := _TYPED_TIME.fullmatch(text.strip())):
        raise ValueError('Write a time on the game\'s clock as "1:57.96"')
    parts = zip(map(int, typed.groups()), CLOCK_VARIABLES.values(), strict=True)
    return game_time(sum(count * worth for count, worth in parts))
