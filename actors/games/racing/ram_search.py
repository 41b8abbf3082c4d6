"""Finds the addresses that behave like a car's position, speed and lap, from a lap of its RAM."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SEARCHED_BYTES = 0x2000
"""The console mirrors these into every bank, so games keep their busiest variables here."""
_MOST_COORDINATES = 48
_SHOWN = 4
_MOST_LAPS = 12


class Car(NamedTuple):
    """Addresses that agree: x and y move by speed / speed_per_unit_a_frame."""

    x: int
    y: int
    speed: int
    top_speed: int
    speed_per_unit_a_frame: float
    misfit: float


def _words(ram: NDArray[np.uint8]) -> NDArray[np.float32]:
    """At every address, even or odd."""
    return np.asarray(ram[:, :-1] + np.float32(256) * ram[:, 1:])


def _coordinates(words: NDArray[np.float32]) -> list[int]:
    """A coordinate keeps changing, does so smoothly, and comes back the way that it went."""
    moves = np.diff(words, axis=0)
    travel = np.abs(moves).sum(axis=0) + 1
    roughness = np.abs(np.diff(moves, axis=0)).sum(axis=0) / travel
    fits = ((moves != 0).mean(axis=0) > 0.4) & (np.abs(moves.sum(axis=0)) < 0.6 * travel)
    fits &= (roughness < 0.5) & (np.abs(moves).max(axis=0) < 0.2 * np.ptp(words, axis=0))
    return sorted(np.flatnonzero(fits).tolist(), key=roughness.__getitem__)[:_MOST_COORDINATES]


def find_cars(ram: NDArray[np.uint8], frames_apart: int) -> list[Car]:
    """The best few, for `ram` of (moments, bytes). Which coordinate is x makes no difference."""
    words = _words(ram)
    varying = np.flatnonzero(np.ptp(words, axis=0) > 8)
    speeds = (words[1:, varying] + words[:-1, varying]) / 2
    cars = []
    for x, y in itertools.combinations(sorted(_coordinates(words)), 2):
        across, down = np.diff(words[:, [x, y]], axis=0).T
        if abs(np.corrcoef(across, down)[0, 1]) > 0.9:  # two copies of one coordinate
            continue
        moved = np.hypot(across, down) / frames_apart
        ratios = moved @ speeds / (moved @ moved)
        # As a share of the speed's own spread, or any steady number would fit a steady car.
        misfits = np.abs(speeds - np.outer(moved, ratios)).mean(axis=0) / (speeds.std(axis=0) + 1)
        if misfits[best := misfits.argmin()] < 0.5:
            top = round(np.percentile(speeds[:, best], 75))
            cars.append(
                Car(x, y, int(varying[best]), top, float(ratios[best]), float(misfits[best]))
            )
    return sorted(cars, key=lambda car: car.misfit)[:_SHOWN]


def find_laps(ram: NDArray[np.uint8], car: Car) -> list[int]:
    """Bytes that only ever count up by one, and each time near where the car began."""
    places = _words(ram)[:, [car.x, car.y]]
    from_grid = np.hypot(*(places - places[0]).T)
    changes = np.diff(ram, axis=0)
    counts = changes.sum(axis=0)
    found = [
        int(address)
        for address in np.flatnonzero((changes.max(axis=0) == 1) & (counts <= _MOST_LAPS))
        if from_grid[1:][changes[:, address] == 1].max() < 0.2 * from_grid.max()
        # Not a flag that is only set as the race begins.
        and from_grid[: np.flatnonzero(changes[:, address])[-1] + 1].max() > 0.5 * from_grid.max()
    ]
    return sorted(found, key=lambda address: -int(counts[address]))[:_SHOWN]


def describe_addresses(ram: NDArray[np.uint8], frames_apart: int) -> Iterator[str]:
    if len(ram) < 10 or not (cars := find_cars(ram, frames_apart)):
        yield f"No addresses below 0x{SEARCHED_BYTES:X} behave like a car's position and speed."
        return
    yield "Addresses that behave like a car's position and speed, the likeliest first:"
    for car in cars:
        yield (
            f"  x = 0x{car.x:04X}, y = 0x{car.y:04X}, speed = 0x{car.speed:04X} (all u16), with "
            f"top_speed = {car.top_speed} and "
            f"speed_per_unit_a_frame = {car.speed_per_unit_a_frame:.3g}"
        )
    laps = [f"0x{at:04X} (from {ram[0, at]} to {ram[-1, at]})" for at in find_laps(ram, cars[0])]
    yield f"Addresses that behave like a lap counter: {', '.join(laps) or 'none'}"
