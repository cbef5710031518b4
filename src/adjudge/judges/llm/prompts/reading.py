"""Reads a reply strictly against its schema."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from adjudge.core.errors import InvalidReply
from adjudge.core.schema import Schema

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


def parse(text: str, schema: Schema) -> dict[str, Any]:
    """The reply's JSON object. Prose or a code fence around it is fine; a second, different one is not."""
    found = list(_objects(text))
    if not found:
        raise InvalidReply("the reply holds no JSON object")
    if any(other != found[0] for other in found[1:]):
        raise InvalidReply("the reply holds several different JSON objects")
    reply: dict[str, Any] = _checked(found[0], schema, "the reply")
    return reply


def in_order(items: Sequence[dict[str, Any]], key: str, count: int) -> list[dict[str, Any]]:
    """Checks that the items are numbered 1 to `count`: a skipped sentence must never count as fine."""
    ordered = sorted(items, key=lambda item: item[key])
    numbers = [item[key] for item in ordered]
    if numbers != list(range(1, count + 1)):
        raise InvalidReply(f"it must rule once on each {key} from 1 to {count}, but ruled on {numbers}")
    return ordered


def _objects(text: str) -> Iterator[Any]:
    start = text.find("{")
    while start >= 0:
        try:
            value, end = _decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # Go on from the fault, so that a piece of a broken object is not taken for the reply.
            end = max(error.pos, start + 1)
        except (RecursionError, ValueError):
            raise InvalidReply("the reply's JSON is too deep or its numbers too long") from None
        else:
            yield value
        start = text.find("{", end)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise InvalidReply("the reply gives one key twice")
    return value


_decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def _checked(value: Any, schema: Schema, where: str) -> Any:
    if "enum" in schema:
        # Where nothing enforces the schema, models write 3 for "3" and "Pass" for "pass".
        for choice in schema["enum"]:
            if str(choice).casefold() == str(value).strip().casefold():
                return choice
        raise InvalidReply(f"{where} must be one of {schema['enum']}")
    if type(value) not in _TYPES[schema["type"]]:
        raise InvalidReply(f"{where} must be of type {schema['type']}")
    if isinstance(value, list):
        return [_checked(item, schema["items"], f"an item of {where}") for item in value]
    if isinstance(value, dict):
        if missing := [key for key in schema["properties"] if key not in value]:
            raise InvalidReply(f"{where} lacks the key {missing[0]!r}")
        return {key: _checked(value[key], part, repr(key)) for key, part in schema["properties"].items()}
    # Half of a surrogate pair is valid JSON, but no file or terminal can take it.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
