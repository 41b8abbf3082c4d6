"""Decides how a new run reads its Gymnasium game, from real values as well as the declared space.

The decisions are settings, so every process and every later command of the run shares them.
"""

import contextlib

import numpy as np
from gymnasium import spaces

from actors.games.gymnasium import ids
from actors.games.gymnasium.declared_space import Doubles, refuse_beyond_bounds
from actors.games.gymnasium.environment import BANANA, GymnasiumGame
from actors.games.gymnasium.nested_reader import NestedReader
from actors.games.gymnasium.observations import reader_for
from actors.games.gymnasium.picture_reader import (
    PictureReader,
    extremes,
    is_plain_picture,
)
from actors.games.gymnasium.random_play import Sample, sample_play
from actors.games.gymnasium.relative_files import OPENED_AT_IMPORT, files_read, watching_files
from actors.games.gymnasium.vector_reader import HANDY_BOUNDS, VectorReader
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import ObservationKind, Ranges

MEASURED = ("observations", "observation_ranges", "action_masks", "game_files")
# Below these shares of its range, a value varies too little for a network to notice.
_FAINT_VALUE, _FAINT_CHANNEL = 1 / 16, 1 / 32
_ROUNDING_NOISE = 1e-6
_LARGEST_PICTURE_SPAN = 2**16
_LARGEST_TABLE = 4095
# A vector is never clipped, so only bounds that are plainly another game's are refused.
_VECTOR_OVERSHOOT = 1.0


def _rounded_out(least: Doubles, most: Doubles) -> tuple[Doubles, Doubles]:
    """To round numbers, so that another sample gives the same. A constant gains some width."""
    width = np.where(most > least, most - least, np.maximum(abs(most), 1))
    unit = 2.0 ** np.ceil(np.log2(width)) / 4
    low, high = np.floor(least / unit) * unit, np.ceil(most / unit) * unit
    return low, np.where(most > least, high, low + 4 * unit)


def _listed(chosen: Doubles, low: Doubles, high: Doubles) -> Ranges | None:
    return [(int(at), float(low[at]), float(high[at])) for at in np.flatnonzero(chosen)] or None


def _vector_ranges(reader: VectorReader, sample: Sample, name: str) -> Ranges | None:
    seen = sample.least, sample.most
    refuse_beyond_bounds(name, "value", reader.bounds, seen, _VECTOR_OVERSHOOT)
    least, most = (each * reader.scales for each in seen)
    size = np.maximum(abs(least), abs(most))
    most = np.where(most - least > _ROUNDING_NOISE * np.maximum(size, _ROUNDING_NOISE), most, least)
    faint = (most > least) & (most - least < _FAINT_VALUE * np.maximum(size, 1))
    return _listed(faint | (size > HANDY_BOUNDS[1]), *_rounded_out(least, most))


def _picture_ranges(reader: PictureReader, sample: Sample) -> Ranges | None:
    (low, high), (least, most) = reader.bounds, extremes(sample.least, sample.most)
    varies, span = most > least, high - low
    faint = varies & (most - least < _FAINT_CHANNEL * span)
    if faint.any() and (faint == varies).all():
        # A channel that has not varied yet is likely to be in the units of those that have.
        alike = ~varies & (span == span[faint][0]) & (most <= most[faint].max())
        most, faint = np.where(alike, most[faint].max(), most), faint | alike
    measured = faint | (~varies & ((span > _LARGEST_PICTURE_SPAN) | (span == 0)))
    low, high = np.where(measured, _rounded_out(least, most), (low, high))
    return _listed((low != reader.usual_range[0]) | (high != reader.usual_range[1]), low, high)


def _is_table(space: spaces.Box, sample: Sample) -> bool:
    """Whether its rows or columns are in different units, which a picture's never are."""
    if len(space.shape) > 2 or sample.most.size > _LARGEST_TABLE:
        return False
    ends = (space.low, space.high) if is_plain_picture(space) else (sample.least[0], sample.most[0])
    sizes = abs(np.array(ends, float)).max(axis=0)
    lines = (sizes.max(axis=axis) for axis in (0, 1))
    return any(each.any() and each[each > 0].min() < _FAINT_CHANNEL * each.max() for each in lines)


def _samples(game: GymnasiumGame) -> list[tuple[PictureReader | VectorReader, Sample]]:
    """Of each picture, and then of the vector."""
    if not isinstance(whole := game.reader, NestedReader):
        return [(whole, sample_play(game))]
    found = []
    for part in filter(None, [*whole.pictures, whole.vector]):
        game.reader = part
        found.append((part, sample_play(game)))
    return found


def _measure(game: GymnasiumGame, kind: ObservationKind | None) -> Overrides:
    samples = _samples(game)
    pictures = [(each, sample) for each, sample in samples if isinstance(each, PictureReader)]
    if not kind and pictures:
        kind = "vectors" if any(_is_table(each.declared, s) for each, s in pictures) else "pictures"
        if kind == "vectors":
            game.reader = reader_for(game.declared_space, game.name, kind)
            samples = _samples(game)
    ranges, first = [], 0
    for reader, sample in samples:
        if isinstance(reader, PictureReader):
            own = _picture_ranges(reader, sample)
        else:
            own = _vector_ranges(reader, sample, game.name)
        ranges += [(first + at, low, high) for at, low, high in own or ()]
        first += len(sample.least)
    return {
        "observations": kind,
        "observation_ranges": ranges or None,
        "action_masks": game.has_given_mask or None,
    }


def measured_settings(source: str, chosen: Overrides) -> Overrides:
    """The settings of MEASURED. Those that are in `chosen` stand."""
    given = {name: chosen[name] for name in MEASURED if name in chosen}
    if source == BANANA or ids.is_atari(source) or len(given) == len(MEASURED):
        return given
    kind, opened = given.get("observations"), dict(OPENED_AT_IMPORT[source.rpartition(":")[0]])
    masks = given.get("action_masks") is not False
    with watching_files(opened):
        game = GymnasiumGame(
            source,
            observations=kind or "by shape",
            action_masks=masks,
            game_arg=chosen.get("game_arg"),
        )
        with contextlib.closing(game):
            measured = _measure(game, kind)
    return measured | {"game_files": files_read(opened) or None} | given
