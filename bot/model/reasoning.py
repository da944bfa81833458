"""OpenRouter's `reasoning_details`, which come in fragments and must go back whole."""

from typing import Any

_WORDS = ("text", "summary")


def joined(fragments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    blocks: list[list[dict[str, Any]]] = []
    unsigned: dict[str, list[dict[str, Any]]] = {}
    for fragment in (one for one in fragments if isinstance(one, dict)):
        if "data" in fragment:  # An encrypted block comes whole, and may share its index.
            blocks.append([fragment])
            continue
        key = f"{fragment.get('type', 'reasoning.text')} {fragment.get('index')}"
        if key not in unsigned:
            blocks.append(unsigned.setdefault(key, []))
        unsigned[key].append(fragment)
        if fragment.get("signature"):
            del unsigned[key]
    return list(map(_block, blocks))


def _block(fragments: list[dict[str, Any]]) -> dict[str, Any]:
    block = fragments[0] | {k: v for one in fragments for k, v in one.items() if v}
    for name in _WORDS:
        if isinstance(block.get(name), str):
            block[name] = "".join(str(one.get(name) or "") for one in fragments)
    return block
