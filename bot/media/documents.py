"""The text of a document: plain text and code, CSV, PDF or docx."""

import io
import mimetypes
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from bot.media.errors import Unreadable
from bot.support.i18n import N_, _
from bot.support.text import well_formed

_UNKNOWN = N_("I read text, code, CSV, PDF and docx files, and this is none of them")
_ENCRYPTED = N_("it is protected by a password")
_NOT_TEXT = (".zip", ".rar", ".7z", ".gz", ".exe", ".apk", ".dmg", ".doc", ".xls", ".xlsx", ".pptx")
_OLE_CONTAINER = b"\xd0\xcf\x11\xe0"  # What Word puts an encrypted docx in.


def check_name(name: str) -> None:
    """Refuses, before any download, what its name shows to be unreadable."""
    ending = PurePath(name).suffix.lower()
    is_video = (mimetypes.guess_type(name)[0] or "").startswith("video/")
    if ending in _NOT_TEXT or (is_video and ending not in (".ts", ".mts")):
        raise Unreadable(_(_UNKNOWN))


def read(name: str, path: Path, max_bytes: int) -> tuple[str, bool]:
    return extract(name, path.read_bytes(), max_bytes)


def extract(name: str, content: bytes, max_bytes: int) -> tuple[str, bool]:
    """The text up to `max_bytes`, and whether that is all of it. Reading stops at the limit."""
    ending = PurePath(name).suffix.lower()
    if ending == ".pdf" or content.startswith(b"%PDF-"):
        pieces = _pdf_pages(content)
    elif ending == ".docx":
        pieces = _docx_blocks(content)
    else:
        pieces = _plain(content[: 8 * max_bytes])  # More than any encoding needs to fill the limit.
    kept, room = [], max_bytes
    try:
        for piece in pieces:
            kept.append(encoded := well_formed(piece).encode())
            if (room := room - len(encoded) - 1) < -1:
                break
    except (Unreadable, MemoryError):
        raise
    except Exception:  # Parsers raise all kinds for a broken file.
        raise Unreadable(_("it is damaged")) from None
    text = b"\n".join(kept)[:max_bytes].decode(errors="ignore").strip()
    if not text:
        raise Unreadable(_("it holds no text; if it is a scan, send the pages as pictures"))
    return text, room >= -1


def _plain(content: bytes) -> Iterator[str]:
    import chardet

    content = re.sub(rb"\x1b\[[\d;]*m", b"", content)  # A log's colours would make it look binary.
    if (encoding := chardet.detect(content, max_bytes=len(content) + 1)["encoding"]) is None:
        raise Unreadable(_(_UNKNOWN))
    yield from content.decode(encoding, "replace").splitlines()


def _pdf_pages(content: bytes) -> Iterator[str]:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(content))
    # Many PDFs are encrypted only to restrict printing, and open with an empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable(_(_ENCRYPTED))
    for page in reader.pages:
        yield page.extract_text()


def _docx_blocks(content: bytes) -> Iterator[str]:
    from docx import Document
    from docx.table import Table

    if content.startswith(_OLE_CONTAINER):
        raise Unreadable(_(_ENCRYPTED))
    for block in Document(io.BytesIO(content)).iter_inner_content():
        if isinstance(block, Table):
            yield from (" | ".join(cell.text for cell in row.cells) for row in block.rows)
        else:
            yield block.text
