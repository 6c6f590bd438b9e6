"""docs/reference/settings.md against the settings themselves."""

import re
from pathlib import Path
from typing import get_args, get_origin

from repasse.runtime.settings import Settings

PAGE = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text("utf-8")
DEFAULTS = dict(re.findall(r"^\| `REPASSE_([A-Z_<>]+)` \|([^|]*)\|", PAGE, re.M))


def every_setting():
    for name, field in Settings.model_fields.items():
        if get_origin(field.annotation) is dict:
            parts = get_args(field.annotation)[1].model_fields
            yield from ((f"{name}__<name>__{part}".upper(), inner) for part, inner in parts.items())
        else:
            yield name.upper(), field


def test_the_page_lists_exactly_the_settings_that_exist():
    assert sorted(DEFAULTS) == sorted(name for name, _ in every_setting())


def test_the_page_gives_each_default():
    plain = {name: field.default for name, field in every_setting() if isinstance(field.default, int | str | Path)}
    assert {name: DEFAULTS[name].strip(" `") for name in plain} == {name: str(v).lower() for name, v in plain.items()}
