"""Errors that are shown to the user as a sentence, with no traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the command or its files. The message gives the cause and the fix."""


class RunError(Exception):
    """A run cannot go on. Its last checkpoint stands."""


def unknown(kind: str, name: str, known: Iterable[str], choices: str = "") -> UserError:
    """`choices` stands in for a list of names that would be too long to print."""
    names = {each.casefold(): each for each in known}
    if nearest := difflib.get_close_matches(name.casefold(), names, n=1):
        return UserError(f"Unknown {kind} '{name}'. Did you mean '{names[nearest[0]]}'?")
    choices = choices or ", ".join(names.values())
    return UserError(f"Unknown {kind} '{name}'. Choose from: {choices}.")


def match_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The known name that `name` means, in any letter case."""
    by_folded = {each.casefold(): each for each in known}
    if name.casefold() not in by_folded:
        raise unknown(kind, name, by_folded.values())
    return by_folded[name.casefold()]
