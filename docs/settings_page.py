"""Writes settings.md from the code: python -m docs.settings_page"""

import json
from pathlib import Path

from hotlap_core.recipes import DEFAULTS, RECIPES
from hotlap_core.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
_OPENING = """# Settings

`make docs` writes this page from the code.

Each setting is a key in a `--config` file, a keyword of `hotlap.train`, and a flag: `n_step` is
`--n-step`, and `--no-double` turns `double` off. Flags override the file, which overrides the
recipe, which overrides the game's `[training]` table, which overrides the defaults here.

Files are TOML in UTF-8, with or without a byte-order mark. A count can be `100000`, `100_000` or
`1e5`. Names take any letter case. A path may begin with `~`, and a relative one starts from the
working folder.

| Setting | Default | Meaning |
|---|---|---|
"""


def _listed(layer):
    shown = layer.items() if layer else ()
    return ", ".join(f"`{name} = {json.dumps(value)}`" for name, value in shown)


def render():
    lines = []
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f"`{json.dumps(field.default)}`"
        lines.append(f"| `{name}` | {default} | {field.description} |")
    lines.append("\n## Defaults for other games\n\n| Observations | Changes |\n|---|---|")
    lines += [f"| {kind} | {_listed(layer)} |" for kind, layer in DEFAULTS.items() if layer]
    lines.append("\n## Recipes\n\n[Algorithms](algorithms.md#recipes) says what each is for.\n")
    lines.append("| Recipe | For | Changes |\n|---|---|---|")
    for name, by_kind in RECIPES.items():
        kinds = {}
        for kind, layer in by_kind.items():
            kinds.setdefault(_listed(layer), []).append(kind)
        lines += [
            f"| `{name}` | {', '.join(each)} | {text} |" for text, each in kinds.items() if text
        ]
    return _OPENING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
