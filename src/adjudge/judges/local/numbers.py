"""Finds the numbers in a text, so that `two weeks` equals `14 days` and `5:30 pm` equals `17:30`."""

import re
from typing import NamedTuple

_SMALL = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen
"""
_ORDINALS = """
    zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for names in (_SMALL, _ORDINALS) for value, word in enumerate(names.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SCALES |= {"k": 1e3, "bn": 1e9}

_SIZES: dict[str, dict[str, float]] = {
    "time": {"second sec": 1, "minute min": 60, "hour hr h": 3600, "day night": 86_400, "week": 604_800},
    "months": {"month": 1, "year yr": 12, "decade": 120},
    "length": {
        "mm millimetre millimeter": 1,
        "cm centimetre centimeter": 10,
        "m metre meter": 1e3,
        "km kilometre kilometer": 1e6,
        "inch inches": 25.4,
        "ft foot feet": 304.8,
        "mile": 1_609_344,
    },
    "weight": {"mg milligram": 1, "g gram": 1e3, "kg kilogram kilo": 1e6, "lb": 453_592},
    "volume": {"ml millilitre milliliter": 1, "l litre liter": 1e3},
    "data": {"kb kilobyte": 1, "mb megabyte": 1e3, "gb gigabyte": 1e6, "tb terabyte": 1e9},
}
_UNITS = {
    name: (kind, size)
    for kind, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
}

_DIGITS = "|".join(word for word, value in _VALUES.items() if 0 < value < 10)
_SPELLED = re.compile(rf"\b(?:({'|'.join(_TENS.split())})[- ](?=(?:{_DIGITS})\b))?({'|'.join(_VALUES)})\b")
_SCALED = re.compile(rf"(?<![\d.])(\d{{1,9}}(?:\.\d{{1,9}})?|\ba(?= ))[ -]?({'|'.join(_SCALES)})\b")
_HUNDREDS = re.compile(r"\b(\d) hundred (?:and )?(\d\d?)\b")
_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)(?:st|nd|rd|th)\b|(?<=\d)\.0+\b(?!\.\d)")
_NUMBER = re.compile(
    r"(?<![\d.])(?P<value>\d{1,15}(?:\.\d{1,9})*|\ban?(?= (?:hour|day|week|month|year)\b))"
    r"(?::(?P<minutes>\d\d?))?"
    r"(?=(?:(?P<range> ?(?:-|to|and|or) ?[\d.:]{1,9})?"  # both ends of a range have its unit
    r"[ -]?(?:business |working |calendar |full )?(?P<unit>[ap]\.m|[a-z]+))?)"
)
_VAGUE = re.compile(
    r"(?<!ty[- ])\b(?:one|first|second)\b(?![ -](?:" + "|".join([*_UNITS, *_SCALES]) + r")s?\b)"
)
_PHRASES = {"noon": "12 pm", "midday": "12 pm", "midnight": "12 am", "half an hour": "30 minutes"}
_PHRASES |= {"a fortnight": "2 weeks", "twice": "2 times", "half": "50 percent"}
_PHRASE = re.compile(rf"\b(?:{'|'.join(_PHRASES)})\b")


class Number(NamedTuple):
    value: str
    kind: str = ""  # of its unit, if that is known
    amount: str = ""  # in the kind's smallest unit

    def equals(self, other: "Number") -> bool:
        if self.kind and self.kind == other.kind:
            return self.amount == other.amount
        return self.value == other.value and not (self.kind and other.kind)


def with_digits(text: str) -> str:
    """`text` is in lower case."""
    text = _SPELLED.sub(lambda found: str(_VALUES.get(found[1], 0) + _VALUES[found[2]]), text)
    text = _HUNDREDS.sub(lambda found: f"{found[1]}{found[2]:0>2}", text)
    return _SCALED.sub(_multiplied, _SEPARATOR.sub("", text))


def _multiplied(found: re.Match[str]) -> str:
    return f"{(1 if found[1] == 'a' else float(found[1])) * _SCALES[found[2]]:.15g}"


def numbers(text: str, vague: bool = True) -> list[Number]:
    """`vague`: with those that seldom count anything, as in `one of`, `first, open` and `twice a day`."""
    text = _PHRASE.sub(lambda found: _PHRASES[found[0]], text.lower())
    if not vague:
        text = _VAGUE.sub("", text)
    found = _NUMBER.finditer(with_digits(text))
    return [_number(each) for each in found if vague or each["value"][0] != "a"]


def _number(found: re.Match[str]) -> Number:
    value = "1" if found["value"][0] == "a" else found["value"]
    unit = (found["unit"] or "").replace(".", "")
    if value.count(".") > 1:  # a version or an address
        return Number(value)
    size = float(value)
    value = f"{size:.15g}"
    if unit in ("am", "pm") and found["range"]:  # 9 to 5 pm
        return Number(value)
    if unit in ("am", "pm") or found["minutes"]:
        hour = size % 12 + 12 * (unit == "pm") if unit in ("am", "pm") else size % 24
        return Number(value, "clock", f"{hour:g}:{int(found['minutes'] or 0)}")
    known = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s") if len(unit) > 2 else "")
    return Number(value, known[0], f"{size * known[1]:.6g}") if known else Number(value)


def missing(wanted: list[Number], given: list[Number]) -> list[Number]:
    return [number for number in wanted if not any(number.equals(other) for other in given)]


def has_rival(some: list[Number], others: list[Number]) -> bool:
    """Whether two of them could count the same thing. A price is no rival of a duration."""
    periods = {"months": "time"}
    kinds = [{periods.get(number.kind, number.kind) for number in each} for each in (some, others)]
    return bool(kinds[0] & kinds[1])
