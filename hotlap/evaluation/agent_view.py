"""What an agent sees and expects at one moment, as data and as a panel beside the game."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from actors.emulators.base import SCREEN_ROWS, Picture
from actors.policy import Policy

_MOST_BARS = 8
# Or actions that are worth nearly the same would look far apart.
_LEAST_SPAN = 0.05
_PANEL_COLUMNS, _MARGIN, _CELL = 176, 2, (84, 58)
_LINE_ROWS, _LABEL_CHARACTERS = 11, 11
_BAR_LEFT, _BAR_COLUMNS, _VALUE_LEFT = 72, 58, 134
_BACKGROUND, _PLAIN, _BEST = (16, 18, 24), (150, 158, 175), (255, 196, 48)
_FONT = ImageFont.load_default_imagefont()


class Bar(NamedTuple):
    action: str
    q_value: float
    length: float
    """1 for the best action, and 0 for the worst unless all are close."""


def bars(policy: Policy, action_names: Sequence[str]) -> list[Bar]:
    """In the actions' order. Of many actions, only the best few that are allowed."""
    values = policy.q_values().astype(float)
    if policy.action_mask is not None:
        allowed = np.flatnonzero(policy.action_mask).tolist()
        values, action_names = values[allowed], [action_names[each] for each in allowed]
    lengths = 1 - (values.max() - values) / max(np.ptp(values), _LEAST_SPAN)
    shown = sorted(np.argsort(-values)[:_MOST_BARS])
    return [Bar(action_names[each], float(values[each]), float(lengths[each])) for each in shown]


def seen_frames(policy: Policy) -> list[Image.Image]:
    """Oldest first."""
    return [
        Image.fromarray(frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0])
        for frame in policy.seen_frames()
    ]


@functools.lru_cache(1024)
def _lettering(text: str) -> Image.Image:
    mask = Image.new("1", (6 * len(text), _LINE_ROWS))
    ImageDraw.Draw(mask).text((0, 0), text.encode("latin-1", "replace"), 1, _FONT)
    return mask


def _panel(policy: Policy, action_names: Sequence[str]) -> Image.Image:
    panel, top = Image.new("RGB", (_PANEL_COLUMNS, SCREEN_ROWS), _BACKGROUND), _MARGIN
    for number, frame in enumerate(seen_frames(policy)):
        row, column = divmod(number, 2)
        x, y = _MARGIN + column * (_CELL[0] + _MARGIN), _MARGIN + row * (_CELL[1] + _MARGIN)
        frame.thumbnail(_CELL)
        panel.paste(frame, (x, y))
        top = y + _CELL[1] + _MARGIN
    shown = bars(policy, action_names)
    spacing = min(2 * _LINE_ROWS, (SCREEN_ROWS - top) // (len(shown) + 1))
    for line, bar in enumerate(shown):
        y, colour = top + spacing * line + spacing // 2, _BEST if bar.length == 1 else _PLAIN
        panel.paste(colour, (_MARGIN, y), _lettering(bar.action[:_LABEL_CHARACTERS]))
        right = _BAR_LEFT + 1 + round(bar.length * _BAR_COLUMNS)
        panel.paste(colour, (_BAR_LEFT, y + 2, right, y + _LINE_ROWS - 2))
        panel.paste(colour, (_VALUE_LEFT, y), _lettering(f"{bar.q_value:#.3g}"))
    return panel


def beside(picture: Picture, policy: Policy, action_names: Sequence[str]) -> Image.Image:
    """The game on the left, and on the right the agent's frames and Q values."""
    rows, columns, _ = picture.shape
    panel, zoom = _panel(policy, action_names), max(1, rows // SCREEN_ROWS)
    panel = panel.resize((zoom * panel.width, zoom * panel.height), Image.Resampling.NEAREST)
    whole = Image.new("RGB", (columns + panel.width, max(rows, panel.height)), _BACKGROUND)
    whole.paste(Image.fromarray(picture))
    whole.paste(panel, (columns, 0))
    return whole
