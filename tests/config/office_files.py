"""Makes Excel, Word and PDF files."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
)
# A Word in Portuguese translates a style's id, but not its name.
_STYLES = '<w:style w:type="paragraph" w:styleId="Ttulo1"><w:name w:val="heading 1"/></w:style>'
_NUMBERING = (
    '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/>'
    '<w:lvlText w:val="%1."/></w:lvl><w:lvl w:ilvl="1"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>'
    '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
)
_LINKS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    '<Relationship Id="site" Type="hyperlink" Target="https://example.com/agenda"/>'
    '<Relationship Id="footer" Type="footer" Target="footer1.xml"/>'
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


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica", "Encoding": "/WinAnsiEncoding"}
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        lines = ") Tj 0 -14 Td (".join(text.split("\n"))
        stream.set_data(f"BT /F 12 Tf 10 100 Td ({lines}) Tj ET".encode("cp1252"))
        page[NameObject("/Resources")] = names(Font=names(F=names(**{k: NameObject(v) for k, v in font.items()})))
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def replacing(content, old, new):
    with ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def word(*blocks, footer="", styles=_STYLES, numbering=_NUMBERING, **members):
    parts = {
        "document": ("document", f"<w:body>{''.join(blocks)}</w:body>"),
        "styles": ("styles", styles),
        "numbering": ("numbering", numbering),
        "footer1": ("ftr", footer),
    }
    xml = {f"word/{name}.xml": f"<w:{tag} {_NAMESPACES}>{inner}</w:{tag}>" for name, (tag, inner) in parts.items()}
    links = {f"word/_rels/{name}.xml.rels": _LINKS for name in ("document", "footer1")}
    return zipped(xml | links | {"word/media/a.png": ""} | members)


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
