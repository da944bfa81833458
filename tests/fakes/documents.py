"""Small files of each kind that users send."""

import io

from docx import Document
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def pdf(*pages, password=None, strokes=0):
    def dictionary(**items):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in items.items()})

    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(200, 200)
        font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
        content = ContentStream(None, writer)
        content.set_data(
            f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode() + b" 0 0 m 9 9 l S" * strokes
        )
        page.replace_contents(content)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    return saved(writer.write)


def docx(paragraph, *cells):
    document = Document()
    document.add_paragraph(paragraph)
    for cell, text in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
        cell.text = text
    return saved(document.save)


def png(width, height):
    return saved(lambda stream: Image.new("RGBA", (width, height), "red").save(stream, "PNG"))
