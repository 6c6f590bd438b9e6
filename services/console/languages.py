"""The console's words in each language, from the catalogues in `locales/`."""

import re
import tomllib
from pathlib import Path


class Language:
    """A catalogue's entry is a text, or a label and its hint. `KEY.one` is the singular of `KEY`."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.texts: dict[str, str] = {}
        catalogue = tomllib.loads((Path(__file__).with_name("locales") / f"{code}.toml").read_text("utf-8"))
        for section, entries in catalogue.items():
            for name, entry in entries.items():
                key = f"{section}.{name}"
                self.texts.update({key: entry} if isinstance(entry, str) else {key: entry[0], f"{key}.hint": entry[1]})

    def __call__(self, key: str, **values: object) -> str:
        text = self.get(f"{key}.one", self.texts[key]) if values.get("count") == 1 else self.texts[key]
        written = {name: self.number(value) if name == "count" else value for name, value in values.items()}
        return text.format_map(written) if values else text

    def get(self, key: str, default: str = "") -> str:
        return self.texts.get(key, default)

    def decimal(self, text: str) -> str:
        return text.replace(".", self.texts["format.separators"][1])

    def number(self, value: object) -> str:
        return f"{value:,}".translate(str.maketrans(",.", self.texts["format.separators"]))


LANGUAGES = {code: Language(code) for code in ("pt-BR", "en")}


def language_for(chosen: str, accept_language: str) -> Language:
    """The person's choice, or else the first of ours that their browser lists."""
    listed = re.search(r"\b(pt|en)\b", accept_language.lower())
    return LANGUAGES.get(chosen) or LANGUAGES["en" if listed and listed[1] == "en" else "pt-BR"]
