"""Calls a reward function, the user's or a built-in one, and refuses what it must not return."""

import functools
import inspect
import operator
import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from actors.games.environment import brief, checked_reward
from actors.games.racing.game_file import Rules
from actors.games.racing.rewards import REWARDS, Variables
from hotlap_core.config import user_code
from hotlap_core.errors import UserError
from hotlap_core.records import MOST_REWARD_TERMS, NAME_PATTERN, NAME_RULE


class RewardFunction:
    def __init__(self, name: str, rules: Rules) -> None:
        self._name, function = name, REWARDS.get(name) or user_code.load(name)
        signature = inspect.signature(function)
        extra = {"rules": rules} if "rules" in signature.parameters else {}
        try:
            signature.bind({}, {}, **extra)
        except TypeError:
            raise UserError(
                f"{name} takes {signature}, and a reward must take (before, after)."
            ) from None
        self._function = functools.partial(function, **extra)
        self._term_names: set[str] = set()

    def __call__(self, before: Variables, after: Variables) -> tuple[float, dict[str, float]]:
        """The reward, and its terms if it names any."""
        try:
            paid = self._function(MappingProxyType(before), MappingProxyType(after))
        except Exception as error:
            if isinstance(error, KeyError) and error.args and error.args[0] not in after:
                error.add_note(f"The variables are {', '.join(after)}.")
            raise user_code.failure(self._name, error) from None
        if not isinstance(paid, Mapping):
            return checked_reward(paid, self._name), {}
        if not self._term_names.issuperset(paid):
            self._admit(paid)
        terms = {name: checked_reward(each, self._name) for name, each in paid.items()}
        total = functools.reduce(operator.add, terms.values(), 0.0)
        return checked_reward(total, self._name), terms

    def _admit(self, names: Iterable[Any]) -> None:
        for name in names:
            if not (isinstance(name, str) and len(name) <= 60 and re.fullmatch(NAME_PATTERN, name)):
                raise UserError(f"{self._name} has a term called {brief(name)}. {NAME_RULE}.")
            self._term_names.add(name)
        if len(self._term_names) > MOST_REWARD_TERMS:
            raise UserError(f"{self._name} has over {MOST_REWARD_TERMS} terms. Add some together.")
