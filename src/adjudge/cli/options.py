"""Options that several commands have, and their common ways of reading and printing."""

import json
import shlex
import sys
from typing import Annotated, Any

from typer import Argument, Option

from adjudge.core.errors import InputError
from adjudge.core.text import printable

RunArgument = Annotated[
    str | None,
    Argument(
        metavar="[RUN]", help="A run's name or id, or a .jsonl file from --out. Default: the newest run."
    ),
]
StoreOption = Annotated[
    str | None,
    Option("--store", metavar="FOLDER", help="Where the store is. Default: $ADJUDGE_STORE or .adjudge."),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
CriteriaOption = Annotated[
    list[str] | None,
    Option(
        "--criterion", "-c", metavar="NAME|FILE", help="A built-in, a rubric .yaml or a .py file. Repeatable."
    ),
]
MapOption = Annotated[
    list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Read a case field from this column.")
]
JudgeOption = Annotated[
    list[str] | None,
    Option("--judge", metavar="SPEC", help="`local` (the default) or PROVIDER:MODEL. Several form a jury."),
]
JudgeOptionsOption = Annotated[
    list[str] | None,
    Option(
        "--judge-option", metavar="KEY=VALUE", help="temperature, max_tokens, reasoning_effort, base_url..."
    ),
]
EmbeddingsOption = Annotated[
    str | None, Option("--embeddings", metavar="SPEC", help="`local` (the default) or PROVIDER:MODEL.")
]
ConcurrencyOption = Annotated[
    int | None,
    Option("--concurrency", metavar="N", help="At most this many calls at once. Default: adaptive."),
]
PriceOption = Annotated[
    str | None, Option("--price", metavar="INPUT,OUTPUT", help="The judge's dollars per million tokens.")
]
MaxCostOption = Annotated[
    float | None, Option("--max-cost", metavar="USD", help="Stop before spending more. Run again to go on.")
]


def pairs(values: list[str] | None, flag: str) -> dict[str, str]:
    parsed = {}
    for value in values or ():
        key, equals, rest = value.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} takes NAME=VALUE, with an equals sign.")  # the value may be a key
        parsed[key.strip()] = rest
    return parsed


def store_flag(store: str | None) -> str:
    """To end a suggested command with."""
    return f" --store {shlex.quote(store)}" if store else ""


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say(message: str) -> None:
    """On standard error, so that standard output holds only the result."""
    print(printable(message), file=sys.stderr)
