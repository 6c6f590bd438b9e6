"""Rewrites a Word file to hold what its reader sees: no hidden text, and automatic numbers as text."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from zipfile import ZipFile

from .word_numbers import Numbering
from .word_styles import Styles, attribute, is_on

_BODY = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^\s"\\][^\s"]*)')
_DELETED = ("del", "moveFrom")
_MARKS = ("rPr", "fldChar", "instrText")


class View:
    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._names = archive, set(archive.namelist())
        self._styles = Styles(self._part("word/styles.xml"))
        self._numbering = Numbering(self._part("word/numbering.xml"), self._styles)
        self.left_out: set[str] = set()
        self._bodies = {name: self._shown(name) for name in sorted(filter(_BODY.fullmatch, self._names))}
        if self._numbering.has_unknown_format:
            self.left_out.add("the format of some automatic numbers, which are read as 1, 2, 3; type those out")

    def file(self) -> io.BytesIO:
        with ZipFile(file := io.BytesIO(), "w") as copy:
            for name in self._names:
                if name in self._bodies:
                    copy.writestr(name, tostring(self._bodies[name], encoding="utf-8"))
                else:
                    copy.writestr(name, self._archive.read(name) if name.endswith((".xml", ".rels")) else b"")
        return file

    def margins(self) -> list[str]:
        """Headers and footers often hold the address and the telephone, and mammoth leaves them out."""
        names = sorted(set(filter(_MARGIN.fullmatch, self._names)) - self._unused_margins())
        lines = (line for name in names for line in self._lines_of(name))
        return [line for line in dict.fromkeys(lines) if not line.isdigit()]

    def _lines_of(self, name: str) -> Iterator[str]:
        targets = self._targets_of(name)
        for paragraph in self._shown(name).iterfind(".//{*}p"):
            text = "".join(
                each.text or "" if _name(each) == "t" else " " * (_name(each) in ("tab", "br"))
                for each in paragraph.iter()
            )
            links = [targets.get(attribute(link, "id"), "") for link in paragraph.iterfind(".//{*}hyperlink")]
            links += _LINK_FIELD.findall("".join(each.text or "" for each in paragraph.iterfind(".//{*}instrText")))
            if text.strip():
                yield " ".join([*text.split(), *(f"({to})" for to in links if to.removeprefix("mailto:") not in text)])

    def _unused_margins(self) -> set[str]:
        """A file keeps those for the first page and for even pages after they are switched off."""
        has_even = is_on(self._part("word/settings.xml").find("{*}evenAndOddHeaders"))
        used, unused = set[str](), set[str]()
        for name, body in self._bodies.items():
            targets, sections = self._targets_of(name), body.findall(".//{*}sectPr")
            shown = {"even": has_even, "first": any(is_on(each.find("{*}titlePg")) for each in sections)}
            for reference in (each for section in sections for each in section):
                part = "word/" + targets.get(attribute(reference, "id"), "").rpartition("/")[2]
                (used if shown.get(attribute(reference, "type"), True) else unused).add(part)
        return unused - used

    def _targets_of(self, name: str) -> dict[str, str]:
        links = self._part(name.replace("word/", "word/_rels/") + ".rels")
        return {link.get("Id", ""): link.get("Target", "") for link in links}

    def _part(self, name: str) -> Element:
        return fromstring(self._archive.read(name)) if name in self._names else Element("absent")

    def _shown(self, name: str) -> Element:
        self._rewrite(root := self._part(name), "")
        return root

    def _rewrite(self, element: Element, style: str) -> None:
        """`style` is that of the paragraph around it."""
        name, label = _name(element), ""
        if name in _DELETED:
            self.left_out.add("the text that its tracked changes delete; accept or reject them")
            element.clear()
        elif name == "tr" and (deleted := element.find("{*}trPr/{*}del")) is not None:
            return self._rewrite(deleted, style)
        elif name == "AlternateContent":  # Both forms hold the same paragraphs, and mammoth reads the fallback.
            element[:] = element.findall("{*}Fallback")
        elif name == "commentReference":
            self.left_out.add("its comments; put into the text whatever agents should know from them")
        elif name == "r":
            self._rewrite_run(element, style)
        elif name == "fldSimple":  # mammoth would drop its text.
            element.tag = _tag(element, "smartTag")
            link = _LINK_FIELD.match(attribute(element, "instr"))
            if link and link[1].removeprefix("mailto:") not in "".join(element.itertext()):
                element.append(_run(element, f" ({link[1]})"))
        elif name == "p":
            style = attribute(element.find("{*}pPr/{*}pStyle"))
            # A hidden paragraph is counted too: that is how Word skips numbers.
            if all(element.find(f"{{*}}pPr/{{*}}rPr/{{*}}{mark}") is None for mark in _DELETED):
                label = self._numbering.label(element)
        for child in element:
            self._rewrite(child, style)
        if label and any(text.text for text in element.iterfind(".//{*}t")):
            element.insert(0, _run(element, label))
        return None

    def _rewrite_run(self, run: Element, style: str) -> None:
        own = {_name(each): each for each in run.iterfind("{*}rPr/*")}
        if self._styles.has("vanish", own, style):
            if "".join(text.text or "" for text in run.iterfind(".//{*}t")).strip():
                self.left_out.add("its hidden text; show what agents may quote")
            run[:] = [each for each in run if _name(each) in _MARKS]
        elif self._styles.has("strike", own, style) or self._styles.has("dstrike", own, style):
            run.insert(0, properties := Element(_tag(run, "rPr")))
            SubElement(properties, _tag(run, "strike"))


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _tag(beside: Element, name: str) -> str:
    return beside.tag.removesuffix(_name(beside)) + name


def _run(beside: Element, text: str) -> Element:
    SubElement(run := Element(_tag(beside, "r")), _tag(beside, "t")).text = text
    return run
