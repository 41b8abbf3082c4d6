"""How often an actor takes a random action."""

from hotlap_core.settings import Settings


def epsilon(settings: Settings, env_steps: int, updates: int, rank: int, actors: int) -> float:
    """A linear decay over the run's own counters, which ends on this actor's rung of a ladder."""
    start, end = settings.epsilon_start, settings.epsilon_end
    elapsed = env_steps if settings.epsilon_decay_unit == "steps" else updates
    above_end = (start - end) * (1 - elapsed / settings.epsilon_decay)
    if above_end <= 0:
        above_end = 0.0 if settings.epsilon_restart <= end else _sawtooth(settings, -above_end)
    # Rungs sit at the middles of equal parts, so a lone actor's is epsilon_end itself.
    rung = end * float(settings.epsilon_spread ** ((2 * rank + 1) / actors - 1))
    return min(1.0, rung + above_end)


def _sawtooth(settings: Settings, overshoot: float) -> float:
    height = settings.epsilon_restart - settings.epsilon_end
    return height - overshoot % height
