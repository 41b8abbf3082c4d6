"""Proves that a game file fits its ROM, by driving and watching the variables respond."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from actors.emulators.base import Values
from actors.games.environment import Frame
from actors.games.racing.centre_line import degrees_right, direction, position
from actors.games.racing.environment import RacingEnv
from actors.games.racing.game_file import Game, Rules
from actors.games.racing.starts import LAP_SHARES
from hotlap_core.errors import UserError

_THROTTLE_STEPS = 12
_TURNING_STEPS = 8
_RAIL_STEPS = 150
_SPOILING = {
    "finished": "the race is over", "destroyed": "the car is wrecked",
    "wrong_way": "the car faces the wrong way", "collision": "the car is hitting something",
}  # fmt: skip


def _drive(environment: RacingEnv, action: int, steps: int) -> Iterator[tuple[Frame, Values]]:
    frame, _ = environment.reset(options={"track": environment.game.training_tracks[0]})
    yield frame, environment.values
    for _ in range(steps):
        frame, *_ = environment.step(action)
        yield frame, environment.values


def _pull_away(environment: RacingEnv) -> tuple[tuple[Frame, ...], tuple[Values, ...]]:
    names = environment.action_names
    throttle = names.index("accelerate") if "accelerate" in names else 0
    frames, values = zip(*_drive(environment, throttle, _THROTTLE_STEPS), strict=True)
    return frames, values


def _is_saved_start(environment: RacingEnv) -> bool:
    return bool(environment.game.tracks[environment.game.training_tracks[0]].state)


def _require(holds: object, symptom: str, *suspects: str) -> None:
    if not holds:
        raise UserError(f"{symptom}. Check {', '.join(suspects)} in the game file.")


def _refuse_spoilt_start(track: str, values: Values, rules: Rules) -> None:
    """A saved moment is more often at fault than the game file is."""
    faults = [fault for flag, fault in _SPOILING.items() if values.get(flag)]
    if rules.power_share(values) < rules.training_power_share:
        faults.append(f"power is under {rules.training_power_share:.0%}")
    for fault in faults:
        raise UserError(
            f"At the start '{track}' {fault}, which ends a training episode. Save another moment. "
            "If that is not so, check the game file's variables."
        )


def start_is_sound(environment: RacingEnv) -> str:
    rules = environment.game.rules
    least = rules.training_power_share * rules.full_power
    for track in environment.game.training_tracks:
        environment.reset(options={"track": track})
        values, at = environment.values, f"at the start of {track}"
        power = values.get("power", rules.full_power)
        if environment.game.tracks[track].state:
            _refuse_spoilt_start(track, values, rules)
        symptom = f"Power is {power} {at}, not from {least:.0f} to {rules.full_power}"
        _require(least <= power <= rules.full_power, symptom, "power", "full_power")
        for flag in _SPOILING:
            _require(not values.get(flag), f"{flag} is {values.get(flag)} {at}, not 0", flag)
    return f"Races start with power {power}" if "power" in values else "Races start soundly"


def speed_rises(environment: RacingEnv) -> str:
    speeds = [values["speed"] for values in _pull_away(environment)[1]]
    top = environment.game.rules.top_speed
    rising = speeds[-1] > speeds[0] and sum(a <= b for a, b in pairwise(speeds)) > len(speeds) / 2
    change = f"from {speeds[0]} to {speeds[-1]} under throttle"
    if _is_saved_start(environment):
        change += ", from a saved start, which must be in a race, past its countdown"
        rising |= len(set(speeds)) > 1  # it may soon meet a rail
    # A user's save state may begin at full speed.
    plausible = (rising or speeds[0] > top / 2) and top / 20 < max(speeds) < 2 * top
    _require(plausible, f"Speed went {change}", "speed", "top_speed", "the accelerate action")
    return f"Speed rises {change}"


def progress_advances(environment: RacingEnv) -> str:
    first, *_, last = _pull_away(environment)[1]
    moved = position(last) - position(first)
    _require(moved, "The car's position does not change under throttle", "x", "y")
    gained = environment.episode().laps * environment.progress.line.length
    symptom = f"The car moved {abs(moved):.0f} units but gained {gained:.0f} along the track"
    tables = ("lap", "checkpoint", "checkpoints_x", "checkpoints_y")
    line = tables if environment.progress.line.is_the_games else ["the direction of the line"]
    # A saved start may face a rail, and then only a line that runs backwards is surely wrong.
    least, most = (-0.4, 4.0) if _is_saved_start(environment) else (0.4, 2.5)
    _require(gained and least < gained / abs(moved) < most, symptom, "x", "y", *line)
    return f"Progress advances by {gained:.0f} units"


def heading_agrees(environment: RacingEnv) -> str:
    """It turns too, since a wrong address that reads zero agrees with a grid that faces up."""
    rules, headings = environment.game.rules, set()
    for action in range(len(environment.action_names)):
        *_, (_, before), (_, last) = _drive(environment, action, _TURNING_STEPS)
        headings.add(last["heading"])
        moved = position(last) - position(before)
        off = abs(degrees_right(direction(last["heading"], rules), moved))
        hit = environment.trail[-1][3] < environment.trail[0][3]
        sound = off < 45 or abs(moved) < 8 or rules.power_share(last) < 1 or hit
        _require(sound, f"The car moves {off:.0f} degrees off its heading", "heading", "x", "y")
    _require(len(headings) > 1, "No action changes the heading", "heading", "[actions]")
    return "The car turns, and moves where it heads"


def picture_changes(environment: RacingEnv) -> str:
    first, *_, last = _pull_away(environment)[0]
    changed = (first != last).mean()
    _require(changed > 0.02, "The picture stands still while the car moves", "[view]")
    return f"The picture changes in {changed:.0%} of its pixels"


def power_falls(environment: RacingEnv) -> str:
    for action, name in enumerate(environment.action_names):
        for (_, before), (_, after) in pairwise(_drive(environment, action, _RAIL_STEPS)):
            if after["power"] < before["power"]:
                return f"Power falls to {after['power']} at a rail, holding {name}"
    raise UserError("Power never fell, whichever action was held. Check power in the game file.")


def collision_is_flagged(environment: RacingEnv) -> str:
    for action, name in enumerate(environment.action_names):
        if any(values["collision"] for _, values in _drive(environment, action, _RAIL_STEPS)):
            return f"A collision is flagged, holding {name}"
    raise UserError(
        "No collision was flagged, whichever action was held. Check it in the game file."
    )


Check = Callable[[RacingEnv], str]
"""Returns what it saw, or raises UserError with the fix."""
BEFORE_TRAINING: tuple[Check, ...] = (start_is_sound, speed_rises, progress_advances)
_NEEDING: dict[Check, str] = {
    heading_agrees: "heading", picture_changes: "speed", power_falls: "power",
    collision_is_flagged: "collision",
}  # fmt: skip


def all_for(game: Game) -> list[Check]:
    return [*BEFORE_TRAINING, *(each for each, name in _NEEDING.items() if name in game.variables)]


def reach_starts(environment: RacingEnv, track: str) -> tuple[list[Frame], str | None]:
    """What the agent sees at each of the track's starts, and a note if some are out of reach."""
    wanted = 1 + len(LAP_SHARES) * environment.game.tracks[track].training
    frames = {}
    for number in range(wanted):
        frame, info = environment.reset(options={"track": track, "start": number})
        frames[info["start"]] = frame
    note = (
        f"The scripted driver reached {len(frames) - 1} of {wanted - 1} mid-track starts on "
        f"{track}, so the other episodes begin on the grid."
    )
    return list(frames.values()), note if len(frames) < wanted else None
