"""`make messages`: brings each area's catalogue in line with its source, and lists what is left to translate."""

import io
import re
from collections import defaultdict
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from babel.messages.pofile import read_po, write_po

from repasse.translation import CATALOGUES

SERVICES = Path(__file__).parents[2] / "services"
# Babel's own header has dates, which would conflict at every merge.
HEADER = r"""msgid ""
msgstr ""
"Language: pt_BR\n"
"Content-Type: text/plain; charset=utf-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

"""
_METHODS = {".py": "python", ".html": "jinja2.ext:babel_extract"}


def area_of(path):
    """The service. In the console, also the folder: `console/inbox/` and `console/templates/inbox/` are one area."""
    service, *folders = (part for part in path.relative_to(SERVICES).parent.parts if part != "templates")
    return f"console.{folders[0]}" if service == "console" and folders else service


def in_source():
    """Each area's texts, as (context, text) or (context, (singular, plural))."""
    areas = defaultdict(set)
    for suffix, method in _METHODS.items():
        for path in SERVICES.rglob(f"*{suffix}"):
            source = path.read_bytes()
            if suffix == ".html" or b"translation import" in source:
                options = {"silent": "false", "trimmed": "true", "newstyle_gettext": "true"}
                for _, text, _, context in extract(method, io.BytesIO(source), DEFAULT_KEYWORDS, options=options):
                    areas[area_of(path)].add((context, text))
    return areas


def in_catalogues():
    areas = {}
    for path in CATALOGUES.glob("*.po"):
        catalogue = read_po(io.BytesIO(path.read_bytes()), abort_invalid=True)
        areas[path.stem] = {(message.context, message.id): message for message in catalogue if message.id}
    return areas


def faults(source, catalogues):
    first = {}
    for area in sorted({*source, *catalogues}):
        texts, messages = source.get(area, set()), catalogues.get(area, {})
        yield from (f"{area}.po lacks {text!r}: run `make messages`" for _, text in texts - messages.keys())
        for key, message in messages.items():
            at, english, forms = f"{area}.po: {message.id!r}", _forms(message.id), _forms(message.string)
            other, said = first.setdefault((message.context, english[0]), (area, forms))
            if key not in texts:
                yield f"{at} is unused: run `make messages`"
            elif message.fuzzy or not all(forms):
                yield f"{at} is not translated"
            elif any("%" in re.sub(r"%%|%\(\w+\)s", "", text) for text in (*english, *forms)):
                yield f"{at} has a stray %: write %(name)s or %%"
            elif list(map(_blanks, english)) != list(map(_blanks, forms)):
                yield f"{at} has other blanks than its translation"
            elif said != forms:
                yield f"{at} has another translation in {other}.po: agree with it, or use pgettext"


def update(source, catalogues):
    """A text that moves to another area, or that another area has too, takes its translation along."""
    anywhere = {key: each for messages in catalogues.values() for key, each in messages.items() if _is_done(each)}
    for area in catalogues.keys() - source.keys():
        (CATALOGUES / f"{area}.po").unlink()
    for area, texts in source.items():
        catalogue, written = Catalog(), io.BytesIO()
        for key in sorted(texts, key=lambda key: (_forms(key[1]), key[0] or "")):
            own = catalogues.get(area, {}).get(key)
            known = own if own and any(_forms(own.string)) else anywhere.get(key)
            message = catalogue.add(key[1], known and known.string, context=key[0])
            message.flags = {"fuzzy"} if known and known.fuzzy else set()
        write_po(written, catalogue, width=0, no_location=True, omit_header=True)
        (CATALOGUES / f"{area}.po").write_text(HEADER + written.getvalue().decode().rstrip() + "\n", "utf-8")


def _is_done(message):
    return all(_forms(message.string)) and not message.fuzzy


def _forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


def _blanks(text):
    return set(re.findall(r"%\((\w+)\)s", text.replace("%%", "")))


if __name__ == "__main__":
    texts = in_source()
    update(texts, in_catalogues())
    for fault in faults(texts, in_catalogues()):
        print(fault)
