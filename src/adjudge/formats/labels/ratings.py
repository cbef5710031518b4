"""Labels and verdicts, as people and other tools write them in a cell."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from adjudge.core.case import column_key
from adjudge.core.errors import InputError
from adjudge.core.text import clip
from adjudge.formats.cells import read_bool, read_number, read_text

_GOOD = (
    "pass passed passes p good ok okay correct right accept accepted supported faithful relevant "
    "ja oui ✓ ✔ ✅ 👍"
)
_BAD = (
    "fail failed fails bad not_ok incorrect wrong reject rejected unsupported not_supported unfaithful "
    "irrelevant not_relevant non_relevant nein non ✗ ✘ ❌ 👎"
)
_WORDS = dict.fromkeys(_GOOD.split(), True) | dict.fromkeys(_BAD.split(), False)
_NO_OPINION = frozenset(
    {"", "?", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null", "<na>", "skip", "skipped", "unsure"}
)
_OUT_OF = re.compile(r"(.+?)_?(?:/|of|out_of)_?(\d+)")


def spelling(value: Any) -> str:
    """Without letter case, spacing or a closing stop."""
    text = read_text(value).replace("\ufe0f", "").rstrip(".!")
    return text.replace("−", "-") if re.match(r"[-−]\d", text) else column_key(text)


def is_blank(value: Any) -> bool:
    return spelling(value) in _NO_OPINION


def read_pass(value: Any) -> bool | None:
    """None unless the value says pass or fail, in any of the usual words."""
    word = spelling(value)
    with suppress(InputError):
        return _WORDS[word] if word in _WORDS else read_bool(word)
    return {0.0: False, 1.0: True, None: None}.get(number_in(word))


def read_level(value: Any, levels: Sequence[str]) -> str | None:
    """The level that is meant, or None for no opinion. `yes` and `1` pass only on a pass/fail scale."""
    word, spelled = spelling(value), {spelling(level): level for level in levels}
    if word in spelled or word in _NO_OPINION:
        return spelled.get(word)
    if [read_pass(level) for level in levels] == [False, True]:
        if (passes := read_pass(value)) is not None:
            return levels[passes]
    else:
        out_of = _OUT_OF.fullmatch(word)
        number = number_in(out_of[1] if out_of and out_of[2] == levels[-1] else word)
        for level in levels:
            if number is not None and number == number_in(level):
                return level
    raise InputError(f"{clip(read_text(value), 40)!r} is not one of {', '.join(levels)}.")


def number_in(text: str, mark: str | None = None) -> float | None:
    with suppress(InputError):
        return read_number(text, mark)
    return None
