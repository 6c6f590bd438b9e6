import io

from pypdf import PdfReader, PdfWriter
from pypdf.generic import NameObject

from tests.config.office_files import pdf


def slow_pdf():
    """A small PDF whose 200 pages share one long drawing, and take minutes to read."""
    writer, file = PdfWriter(PdfReader(io.BytesIO(pdf(*["a"] * 200)))), io.BytesIO()
    drawing = writer.pages[0]["/Contents"]
    # The page keeps its text, since pypdf passes over a drawing that has none.
    drawing.set_data(b"0 0 m 9 9 l S\n" * 50_000 + drawing.get_data())
    writer.pages[0].compress_content_streams()
    for page in writer.pages[1:]:
        page[NameObject("/Contents")] = writer.pages[0].raw_get("/Contents")
    writer.write(file)
    return file.getvalue()
