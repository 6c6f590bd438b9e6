"""Joins the words that a PDF breaks at the ends of its lines."""

import re

_WORD = re.compile(r"\w+(?:-\w+)*")
_BREAK = re.compile(r"(?<!\S)(\S{1,200}?)([-\u2010\u00ad]) *\n *(-?)([^\W\d_]+)")
_LAST_WORD = re.compile(r"[^\W\d_]*\Z")
_ADDRESS = re.compile(r"://|www\.|@")
# Parts of compounds that are seldom a word's syllables.
_BEFORE_A_HYPHEN = {"e", "pré", "pós", "pró", "recém", "além", "vice", "bem", "guarda", "check", "self", "well"}
_AFTER_A_HYPHEN = {"feira", "feiras", "lhe", "lhes"}
_PRONOUN = re.compile(r"(?:\w*[áêô]-l[oa]s?|[a-z]{3,}(?:[ae]m?|ou)-se)\Z")


def unbroken(pages: list[str]) -> list[str]:
    """A hyphen stays if it seems to be the word's own, going first by how the document writes the word elsewhere."""
    known = set(_WORD.findall(_BREAK.sub(" ", "\n".join(pages)).lower()))

    def joined(found: re.Match[str]) -> str:
        before, hyphen, repeated, after = found.groups()
        start = (_LAST_WORD.findall(before)[0]).lower()
        if not start and not _ADDRESS.search(before):
            return found[0]
        end = after.lower()
        is_compound = start + end not in known and (
            f"{start}-{end}" in known
            or start in _BEFORE_A_HYPHEN
            or end in _AFTER_A_HYPHEN
            or _PRONOUN.match(f"{start}-{end}")
            or (after[0].isupper() and not before.isupper())
            or all(len(part) > 3 and part in known for part in (start, end))
        )
        stays = hyphen != "\u00ad" and (repeated or is_compound or _ADDRESS.search(before))
        return f"{before}{'-' if stays else ''}{after}"

    return [_BREAK.sub(joined, page).replace("\u00ad", "") for page in pages]
