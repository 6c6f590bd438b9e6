"""Word's automatic numbers. A file holds only the rules for them, so they are counted here."""

import re
from collections import defaultdict
from string import ascii_lowercase
from xml.etree.ElementTree import Element

from num2words import num2words

from .word_styles import Styles, attribute, is_on

_LEVELS = range(9)
_LARGEST = 32_767
_LONGEST_PATTERN = 255
_ROMAN = [(1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")]
_ROMAN += [(10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")]
_DIGITS = {
    "": "{}",
    "decimal": "{}",
    "decimalHalfWidth": "{}",
    "decimalFullWidth": "{}",
    "decimalZero": "{:02}",
    "decimalEnclosedCircle": "({})",
    "decimalEnclosedParen": "({})",
    "decimalEnclosedFullstop": "{}.",
    "numberInDash": "- {} -",
    "hex": "{:X}",
    "none": "",
    "bullet": "",
}
_SPELT = {"cardinalText": "cardinal", "ordinalText": "ordinal", "ordinal": "ordinal_num"}


class Numbering:
    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in root.iterfind("{*}num")}
        self._schemes = {attribute(each, "abstractNumId"): each for each in root.iterfind("{*}abstractNum")}
        # Lists of one scheme go on from one another, unless one restarts.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()
        self.has_unknown_format = False

    def label(self, paragraph: Element) -> str:
        """Counts the paragraph, and gives what stands before its text."""
        style = attribute(paragraph.find("{*}pPr/{*}pStyle"))
        list_id = self._setting(paragraph, style, "numId")
        if (scheme := self._scheme_of(list_id)) is None:
            return ""
        depth = self._depth_of(paragraph, style, scheme)
        own = {attribute(each, "ilvl"): each for each in self._lists[list_id].iterfind("{*}lvlOverride")}
        given = [*scheme.iterfind("{*}lvl"), *self._lists[list_id].iterfind("{*}lvlOverride/{*}lvl")]
        levels = defaultdict(lambda: Element("lvl"), {int(attribute(each, "ilvl") or 0): each for each in given})
        if depth not in levels or depth not in _LEVELS:
            return ""
        counts = self._counts[scheme]
        for at in range(depth + 1):
            restart = own[str(at)].find("{*}startOverride") if str(at) in own else None
            start = int(attribute(levels[at].find("{*}start") if restart is None else restart) or 0)
            if at not in counts or (at == depth and restart is not None and (list_id, at) not in self._begun):
                counts[at] = start
            elif at == depth:
                counts[at] += 1
        self._begun.add((list_id, depth))
        for at in _LEVELS[depth + 1 :]:
            if depth < int(attribute(levels[at].find("{*}lvlRestart")) or at):
                counts.pop(at, None)
        language = attribute(paragraph.find("{*}pPr/{*}rPr/{*}lang")) or self._styles.language
        return self._text(levels, depth, counts, language)

    def _setting(self, paragraph: Element, style: str, name: str) -> str:
        path = f"{{*}}pPr/{{*}}numPr/{{*}}{name}"
        return attribute(paragraph.find(path)) or attribute(self._styles.find(style, path))

    def _scheme_of(self, list_id: str, *, is_linked: bool = False) -> Element | None:
        if list_id not in self._lists:
            return None
        scheme = self._schemes.get(attribute(self._lists[list_id].find("{*}abstractNumId")))
        if scheme is not None and not is_linked and (style := attribute(scheme.find("{*}numStyleLink"))):
            return self._scheme_of(attribute(self._styles.find(style, ".//{*}numId")), is_linked=True)
        return scheme

    def _depth_of(self, paragraph: Element, style: str, scheme: Element) -> int:
        linked = {attribute(each.find("{*}pStyle")): attribute(each, "ilvl") for each in scheme.iterfind("{*}lvl")}
        ancestors = (attribute(each, "styleId") for each in self._styles.lineage(style))
        by_style = next((linked[id_] for id_ in ancestors if id_ in linked), "")
        own = attribute(paragraph.find("{*}pPr/{*}numPr/{*}ilvl"))
        return int(own or by_style or self._setting(paragraph, style, "ilvl") or 0)

    def _text(self, levels: dict[int, Element], depth: int, counts: dict[int, int], language: str) -> str:
        level = levels[depth]
        if is_on(level.find("{*}rPr/{*}vanish")):
            return ""
        if attribute(level.find("{*}numFmt")) == "bullet":
            return "- "

        def number(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            form = levels[at].find(".//{*}numFmt")
            if is_on(level.find("{*}isLgl")) and attribute(form) != "decimalZero":
                form = None
            return self._written(min(counts[at], _LARGEST), form, language) if at <= depth else ""

        pattern = attribute(level.find("{*}lvlText"))[:_LONGEST_PATTERN]
        text = re.sub("%([1-9])", number, pattern)
        text = text.upper() if is_on(level.find("{*}rPr/{*}caps")) else text
        return text + " " * (attribute(level.find("{*}suff")) != "nothing" or text[-1:].isalnum())

    def _written(self, number: int, form: Element | None, language: str) -> str:
        name = attribute(form)
        if name in _DIGITS:
            return _DIGITS[name].format(number)
        if name in _SPELT:
            tongue = language[:2] if language[:2] in ("en", "es") else "pt_BR"
            return str(num2words(number, lang=tongue, to=_SPELT[name])).capitalize()
        if name == "custom" and (zeros := re.match("0+1,", attribute(form, "format"))):
            return str(number).zfill(zeros.end() - 1)
        if name in ("lowerRoman", "upperRoman"):
            text = ""
            for worth, letters in _ROMAN:
                times, number = divmod(number, worth)
                text += letters * times
        elif name in ("lowerLetter", "upperLetter", "chicago"):
            signs = "*†‡§" if name == "chicago" else ascii_lowercase
            rounds, place = divmod(number - 1, len(signs))
            text = signs[place] * (rounds % 30 + 1) * (number > 0)
        else:
            self.has_unknown_format, text = True, str(number)
        return text.upper() if name.startswith("upper") else text
