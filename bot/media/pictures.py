"""Scales a picture down to what vision models use."""

import base64
import io
from pathlib import Path

from bot.media.errors import Unreadable
from bot.support.i18n import _

MAX_SIDE = 1280
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


def as_data_url(path: Path) -> str:
    """Writing it anew also drops its metadata, such as where it was taken."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as original:
            original.thumbnail((MAX_SIDE, MAX_SIDE))
            upright = ImageOps.exif_transpose(original).convert("RGBA")
    except Image.DecompressionBombError:
        raise Unreadable(_("it has too many pixels")) from None
    except (OSError, ValueError, SyntaxError):
        raise Unreadable(_("it is damaged, or in a picture format that I do not know")) from None
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    flat.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
