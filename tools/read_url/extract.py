"""A downloaded page's title and main text. Runs in a child process."""

from contextlib import suppress

from bot.media import documents
from bot.media.errors import Unreadable
from bot.support.i18n import _


def main_text(
    content: bytes, content_type: str, charset: str | None, max_bytes: int
) -> tuple[str, str, bool]:
    """The title, the text, and whether that is all of it."""
    is_pdf = content.startswith(b"%PDF-")
    page: bytes | str = content
    with suppress(LookupError):
        page = content.decode(charset, "replace") if charset and not is_pdf else content
    if "html" not in content_type or is_pdf:
        return "", *documents.extract(
            "", page.encode() if isinstance(page, str) else page, max_bytes
        )

    import trafilatura

    tree = trafilatura.load_html(page)
    title = " ".join((tree.findtext(".//title") or "").split())[:200] if tree is not None else ""
    text = trafilatura.extract(tree, include_comments=False) if tree is not None else None
    if not text:
        raise Unreadable(_("it has no text, or needs JavaScript to show any"))
    encoded = text.encode(errors="replace")
    return title, encoded[:max_bytes].decode(errors="ignore"), len(encoded) <= max_bytes
