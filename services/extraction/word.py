"""Reads a Word document as Markdown, with its tracked changes accepted."""

from collections.abc import Iterator

import mammoth
from bs4 import BeautifulSoup, Tag

from .reading import WRITE_IT_OUT, Reading, check_length, listed, office_archive, reading_as
from .tables import Row, markdown
from .word_view import View

# Struck text is how an old price is shown, so it keeps its mark.
_STYLES = "p[style-name='Title'] => h1:fresh\nstrike => s"
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_LISTS = ("ul", "ol")
_OBJECTS = {"word/charts/": "its charts", "word/diagrams/": "its SmartArt", "word/embeddings/": "its embedded files"}
_SKIPPED = {"oMath": "its equations", "altChunk": "the documents that were inserted into it"}


def read(content: bytes) -> Reading:
    with reading_as("Word document"), office_archive(content) as archive:
        view = View(archive)
        converted = mammoth.convert_to_html(
            view.file(),
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda image: {}),
        )
        page = BeautifulSoup(converted.value, "html.parser")
        parts = [part for folder, part in _OBJECTS.items() if any(n.startswith(folder) for n in archive.namelist())]
        parts += [part for name, part in _SKIPPED.items() if any(name in m.message for m in converted.messages)]
        if places := _places_of_images(page):
            parts.append(f"the images in {listed('section', places)}")
        _spell_out(page)
        text = "\n\n".join(filter(None, (*view.margins(), *map(_block, page.find_all(recursive=False)))))
    return Reading([text], [*(f"{part}; {WRITE_IT_OUT}" for part in parts), *sorted(view.left_out)])


def _places_of_images(page: Tag) -> list[str]:
    places, heading = {}, "at the start"
    for tag in page.find_all([*_HEADINGS, "img"]):
        if tag.name == "img":
            places[heading] = True
        elif text := _text(tag):
            heading = repr(text[:40])
    return list(places)


def _spell_out(page: Tag) -> None:
    """Puts into the text what only the markup says."""
    for tag in page.find_all(["a", "s", "img", "br", "input", "p", "li", "td", "th"]):
        # A field's switches, such as a link's tip, come after a quote.
        target = str(tag.get("href", "#")).partition('"')[0]
        if tag.name == "s":
            tag.insert(0, "~~")
            tag.append("~~")
        elif tag.name == "input":
            tag.append("☒ " if tag.has_attr("checked") else "☐ ")
        elif tag.name != "a":
            tag.append(f"{tag.get('alt', '')} ")
        elif not target.startswith("#") and tag.get_text().strip() not in ("", target.removeprefix("mailto:")):
            tag.append(f" ({target})")


def _block(tag: Tag) -> str:
    if tag.name == "table":
        return markdown(_grid(tag))
    if tag.name in _LISTS:
        return "\n".join(_items(tag, ""))
    text = _text(tag)
    return f"{_HEADINGS[tag.name]} {text}" if text and tag.name in _HEADINGS else text


def _items(items: Tag, indent: str) -> Iterator[str]:
    for number, item in enumerate(items.find_all("li", recursive=False), 1):
        inner = [each.extract() for each in item.find_all(_LISTS, recursive=False)]
        # Only notes have an id. Any other item has its number in its text.
        if text := _text(item):
            yield f"{number}. {text}" if item.has_attr("id") else indent + text
        for each in inner:
            yield from _items(each, indent + "   ")


def _grid(table: Tag) -> list[Row]:
    groups = table.find_all(["thead", "tbody"], recursive=False) or [table]
    rows = [row for group in groups for row in group.find_all("tr", recursive=False)]
    grid: list[dict[int, str]] = [{} for _ in rows]
    size = 0
    for at, row in enumerate(rows):
        column = 0
        for cell in row.find_all(recursive=False):
            while column in grid[at]:
                column += 1
            down, across = (int(str(cell.get(span, "1"))) for span in ("rowspan", "colspan"))
            text = _text(cell)
            check_length(size := size + down * across * (len(text) + 1))
            for covered in grid[at : at + down]:
                covered.update(dict.fromkeys(range(column, column + across), text))
    return [[cells.get(column, "") for column in range(max(cells, default=0) + 1)] for cells in grid]


def _text(tag: Tag) -> str:
    return " ".join(tag.get_text().split())
