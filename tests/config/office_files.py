"""Makes Excel and Word files."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook

_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
)
# A Word in Portuguese translates a style's id, but not its name.
_STYLES = '<w:style w:type="paragraph" w:styleId="Ttulo1"><w:name w:val="heading 1"/></w:style>'
_NUMBERING = (
    '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl>'
    '<w:lvl w:ilvl="1"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>'
    '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
)
_LINKS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    '<Relationship Id="site" Type="hyperlink" Target="https://example.com/agenda"/>'
    '<Relationship Id="photo" Type="image" Target="media/a.png"/></Relationships>'
)


def zipped(members):
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(finish=lambda book: None, **sheets):
    """A cell is a value, or a value and its format."""
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row, cells in enumerate(rows, 1):
            for column, cell in enumerate(cells, 1):
                made = sheet.cell(row, column, cell[0] if isinstance(cell, tuple) else cell)
                if isinstance(cell, tuple):
                    made.number_format = cell[1]
    finish(book)
    book.save(file)
    return file.getvalue()


def replacing(content, old, new):
    with ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def word(*blocks, footer="", **members):
    parts = {
        "document": ("document", f"<w:body>{''.join(blocks)}</w:body>"),
        "styles": ("styles", _STYLES),
        "numbering": ("numbering", _NUMBERING),
        "footer1": ("ftr", footer),
    }
    xml = {f"word/{name}.xml": f"<w:{tag} {_NAMESPACES}>{inner}</w:{tag}>" for name, (tag, inner) in parts.items()}
    return zipped(xml | {"word/_rels/document.xml.rels": _LINKS, "word/media/a.png": ""} | members)


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def paragraph(inner, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{inner if inner.startswith('<') else run(inner)}</w:p>"


def table(*rows):
    """A cell is a text, or a text and its properties."""

    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    lines = ("".join(cell(*each) if isinstance(each, tuple) else cell(each) for each in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{line}</w:tr>' for line in lines)}</w:tbl>"
