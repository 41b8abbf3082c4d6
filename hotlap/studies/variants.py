"""What `--variants` and `--vary` mean."""

import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from hotlap.run.resolve_settings import refuse_mixed_recipes, user_overrides
from hotlap.store.run_folder import folder_stem
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import RECIPES, Overrides, checked_settings, overlay
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import Record

FOUR_WAY: dict[str, Overrides] = {
    "plain": {"double": False, "dueling": False},
    "double": {"double": True, "dueling": False},
    "dueling": {"double": False, "dueling": True},
    "both": {"double": True, "dueling": True},
}
SHARED = {"game", "seed", "steps", "minutes", "serial", "ray", "actors"}
"""The study sets these, so that its trials differ only as asked."""


class Variant(NamedTuple):
    name: str
    overrides: Overrides


def _setting_name(text: str) -> str:
    name = match_name("setting", text.strip().lstrip("-").replace("-", "_"), Settings.model_fields)
    if name in SHARED:
        raise UserError(f"{name} is the same for every trial. Give it as a flag of its own.")
    return name


def _value(name: str, text: str) -> Any:
    """Written as in a settings file, where a word may go without its quotes."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    return checked_settings({name: value})[name]


def refuse_overridden(names: set[str], flags: Overrides, where: str) -> None:
    for name in sorted(names & flags.keys()):
        raise UserError(f"--{name.replace('_', '-')} would override {where}. Drop one of them.")


def _part(text: str, flags: Overrides) -> Variant:
    if text.lower().endswith(".toml"):
        stored = user_overrides({}, Path(text))
        dropped = SHARED - {"game"}  # which the study must check
        return Variant(Path(text).stem, {k: v for k, v in stored.items() if k not in dropped})
    if "=" in text:
        key, _, value = text.partition("=")
        key = _setting_name(key)
        name, overrides = f"{key}={value.strip()}", {key: _value(key, value)}
    else:
        name = match_name("variant", text, [*FOUR_WAY, *RECIPES])
        overrides = FOUR_WAY.get(name, {"recipe": name})
    refuse_overridden(overrides.keys() - {"recipe"}, flags, f"the variant '{name}'")
    return Variant(name, overrides)


def parse_variants(text: str, flags: Overrides) -> list[Variant]:
    """Commas part the variants, and + joins the parts of one."""
    variants: dict[str, Variant] = {}
    for each in filter(None, map(str.strip, text.split(","))):
        whole_file = expanded(each).is_file()
        parts = [each] if whole_file else re.split(r"(?<![0-9][eE])\+", each)
        names, sources = zip(*(_part(part.strip(), flags) for part in parts), strict=True)
        refuse_mixed_recipes(sources, f"the variant '{each}'")
        # It names a folder and fills a CSV cell, where it must not begin as a formula does.
        name = folder_stem("+".join(names).lstrip("=+-"))
        if name.casefold() in variants:
            raise UserError(f"Two variants are both called '{name}'. Drop or rename one.")
        variants[name.casefold()] = Variant(name, overlay(*sources))
    if not variants:
        raise UserError("--variants names nothing. Give it a list such as plain,double.")
    return list(variants.values())


class Dimension(Record):
    """A setting to vary: over each of `values`, or else at random between the two."""

    values: list[Any]
    is_range: bool = False


def _range_end(name: str, text: str) -> Any:
    try:
        return _value(name, str(TypeAdapter(float).validate_strings(text.strip())))
    except ValidationError:
        raise UserError(f"The range of {name} needs two numbers, as in 0.0001..0.001.") from None


def parse_dimensions(texts: list[str], flags: Overrides) -> dict[str, Dimension]:
    dimensions: dict[str, Dimension] = {}
    for text in texts:
        key, equals, values = text.partition("=")
        if not equals:
            raise UserError(f"--vary takes NAME=A,B,C or NAME=LOW..HIGH, not '{text}'.")
        if (name := _setting_name(key)) in dimensions:
            raise UserError(f"{name} is varied twice. Join the two lists.")
        if "," not in values and len(ends := values.split("..")) == 2 and "/" not in values:
            low, high = (_range_end(name, end) for end in ends)
            if isinstance(low, bool) or not low < high:
                raise UserError(f"The range of {name} must rise from one number to another.")
            dimensions[name] = Dimension(values=[low, high], is_range=True)
        else:
            listed = [_value(name, each) for each in values.split(",") if each.strip()]
            if not listed:
                raise UserError(f"--vary gives no value for {name}.")
            unique = [each for at, each in enumerate(listed) if each not in listed[:at]]
            dimensions[name] = Dimension(values=unique)
    if not dimensions:
        raise UserError("Say what to search, as in --vary n_step=1,3 --vary discount=0.9..0.99.")
    refuse_overridden(set(dimensions), flags, "what --vary gives")
    return dimensions
