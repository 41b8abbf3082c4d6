"""Writes settings.md from the code: python -m docs.settings_page"""

import json
from pathlib import Path

from hotlap_core.config.recipes import (
    DEFAULTS,
    DEMO_DEFAULTS,
    LEAST_SCREEN_PIXELS,
    PIXEL_DEFAULTS,
    RAM_DEFAULTS,
    RECIPES,
    RECIPES_ON_PIXEL_DEFAULTS,
    SCREEN_DEFAULTS,
)
from hotlap_core.config.settings import SECTIONS, Settings

PAGE = Path(__file__).with_name("settings.md")
_OPENING = """# Settings

Change how a run trains with a flag, or keep many changes in a file:

```sh
echo 'learning_rate = 1e-3' > mine.toml
hotlap train --config mine.toml --steps 20000
```

`make docs` writes this page from the code.

Each setting is a key in a `--config` file, a keyword of `hotlap.train`, and a flag: `n_step` is
`--n-step`, and `--no-double` turns `double` off. Flags override the file, which overrides the
recipe, which overrides the game's `[training]` table, which overrides the defaults here.

Files are TOML in UTF-8, with or without a byte-order mark. A count can be `100000`, `100_000` or
`1e5`. Names take any letter case. A path may begin with `~`, and a relative one starts from the
working folder.
"""


def _listed(overrides):
    shown = overrides.items() if overrides else ()
    return ", ".join(f"`{name} = {json.dumps(value)}`" for name, value in shown)


def render():
    lines = []
    for name, field in Settings.model_fields.items():
        if name in SECTIONS:
            lines.append(f"\n## {SECTIONS[name]}\n\n| Setting | Default | Meaning |\n|---|---|---|")
        default = "" if field.default is None else f"`{json.dumps(field.default)}`"
        lines.append(f"| `{name}` | {default} | {' '.join(field.description.split())} |")
    lines.append("\n## Defaults by kind of game\n\n| Observations | Changes |\n|---|---|")
    lines += [
        f"| {category} | {_listed(overrides)} |"
        for category, overrides in DEFAULTS.items()
        if overrides
    ]
    screen = f"pictures of {LEAST_SCREEN_PIXELS} pixels a side or more, under `default`"
    lines.append(f"| {screen}, with `small` and no masks | {_listed(SCREEN_DEFAULTS)} |")
    recipes = " or ".join(f"`{each}`" for each in RECIPES_ON_PIXEL_DEFAULTS)
    lines.append(f"| a race from pixels, under {recipes} | {_listed(PIXEL_DEFAULTS)} |")
    lines.append(f"| a race with `--inputs ram` | {_listed(RAM_DEFAULTS)} |")
    lines.append(f"| a race with `--demos` | {_listed(DEMO_DEFAULTS)} |")
    lines.append("\n## Recipes\n\n[Algorithms](algorithms.md#recipes) says what each is for.\n")
    lines.append("| Recipe | For | Changes |\n|---|---|---|")
    for name, by_category in RECIPES.items():
        categories = {}
        for category, overrides in by_category.items():
            categories.setdefault(_listed(overrides), []).append(category)
        lines += [
            f"| `{name}` | {', '.join(each)} | {text} |"
            for text, each in categories.items()
            if text
        ]
    return _OPENING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
