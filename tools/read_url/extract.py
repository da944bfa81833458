"""A downloaded page's title and main text. Runs in a child process."""

from contextlib import suppress

from bot.i18n import _
from bot.media import documents
from bot.media.errors import Unreadable


def main_text(
    content: bytes, content_type: str, charset: str | None, max_bytes: int
) -> tuple[str, str, bool]:
    """The title, the text, and whether that is all of it."""
    if "html" not in content_type or content.startswith(b"%PDF-"):
        return "", *documents.extract("", content, max_bytes)

    import trafilatura

    page: bytes | str = content
    with suppress(LookupError):
        page = content.decode(charset, "replace") if charset else content
    tree = trafilatura.load_html(page)
    title = " ".join((tree.findtext(".//title") or "").split())[:200] if tree is not None else ""
    text = trafilatura.extract(tree, include_comments=False) if tree is not None else None
    if not text:
        raise Unreadable(_("it has no text, or needs JavaScript to show any"))
    encoded = text.encode(errors="replace")
    return title, encoded[:max_bytes].decode(errors="ignore"), len(encoded) <= max_bytes
