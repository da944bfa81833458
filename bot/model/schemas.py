"""Rewrites tools' schemas, which anyone may have written, into forms that vendors take."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

MAX_DEPTH = 12  # Anything deeper is left open.
MAX_REFERENCES = 200  # Followed in one schema.

_CHOICES = ("anyOf", "oneOf", "allOf")
_TABLES = ("properties", "$defs", "definitions")
_LISTS = (*_CHOICES, "required", "enum")


def valid(schema: Json) -> Json:
    """Mends what is refused nearly everywhere, and changes no argument's meaning."""
    root = _valid(schema, 0)
    if root.keys() & {*_CHOICES, "$ref"}:
        root = {k: v for k, v in root.items() if k in _TABLES} | _merged(root, root, _allowance())
    kept = {k: v for k, v in root.items() if k not in ("$schema", "enum", "not")}
    return kept | {"type": "object", "properties": root.get("properties", {})}


def _valid(node: object, depth: int) -> Json:
    if not isinstance(node, dict) or depth > MAX_DEPTH:
        return {}
    mended = {}
    for key, value in node.items():
        is_misshapen = not isinstance(value, dict if key in _TABLES else list)
        if key in (*_TABLES, *_LISTS) and is_misshapen:
            continue
        if key in _TABLES:
            value = {name: _valid(one, depth + 1) for name, one in value.items()}
        elif key in _CHOICES:
            value = [_valid(one, depth + 1) for one in value]
        elif key == "items" or (key == "additionalProperties" and isinstance(value, dict)):
            value = _valid(value, depth + 1)
        mended[key] = value
    if "array" in str(mended.get("type")):
        mended.setdefault("items", {})
    return mended


def plain(schema: Json) -> Json:
    """Only the keywords that every vendor knows. The tool itself still checks the rest."""
    return _plain(schema, schema, _allowance(), 0)


def _plain(node: Json, root: Json, allowance: Iterator[int], depth: int) -> Json:
    node = _merged(node, root, allowance)
    named = node.get("type") or ("object" if "properties" in node else "string")
    kinds = [kind for kind in ([named] if isinstance(named, str) else named) if kind != "null"]
    simple: Json = {"type": kinds[0] if kinds else "string"}
    description = str(node.get("description") or "")
    values = node.get("enum") or ([node["const"]] if "const" in node else [])
    if values and all(value and isinstance(value, str) for value in values):
        simple["enum"] = values
    elif values:
        description += f" One of {json.dumps(values, ensure_ascii=False)}."
    if description:
        simple["description"] = description.strip()[:1024]
    is_last = depth >= MAX_DEPTH // 2
    if simple["type"] == "array":
        simple["items"] = _plain(
            {} if is_last else node.get("items", {}), root, allowance, depth + 1
        )
    elif simple["type"] == "object":
        properties = {} if is_last else node.get("properties", {})
        simple["properties"] = {
            name: _plain(one, root, allowance, depth + 1) for name, one in properties.items()
        }
        if required := [name for name in node.get("required", ()) if name in properties]:
            simple["required"] = required
    return simple


def _allowance() -> Iterator[int]:
    """References may form circles, or multiply at each level."""
    return iter(range(MAX_REFERENCES, 0, -1))


def _merged(node: Json, root: Json, allowance: Iterator[int]) -> Json:
    """One schema in place of a reference or a choice: the first type, and all properties."""
    merged = {k: v for k, v in node.items() if k not in (*_CHOICES, "$ref")}
    musts = list(node.get("allOf", ()))
    if "$ref" in node and next(allowance, 0):
        table, _, name = str(node["$ref"]).removeprefix("#/").partition("/")
        musts.append(root.get(table, {}).get(name, {}) if table in _TABLES else {"type": "object"})
    musts = [_merged(one, root, allowance) for one in musts]
    choices = [*node.get("anyOf", ()), *node.get("oneOf", ())]
    choices = [_merged(one, root, allowance) for one in choices if one.get("type") != "null"]
    required = [name for one in (merged, *musts) for name in one.get("required", ())]
    for part in (*musts, *choices):
        properties = part.get("properties", {}) | merged.get("properties", {})
        merged = part | merged | ({"properties": properties} if properties else {})
    if len(choices) > 1:  # One choice's limits must not bind the others.
        for key in {"enum", "const", "additionalProperties"} - node.keys():
            merged.pop(key, None)
    elif choices:
        required += choices[0].get("required", ())
    merged.pop("required", None)
    return merged | ({"required": list(dict.fromkeys(required))} if required else {})
