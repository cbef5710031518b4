"""A text's words, in a form that lets two texts be compared."""

import re
import unicodedata
from functools import lru_cache

from adjudge.judges.local.numbers import with_digits

_FUNCTION_WORDS = """
    a about above after again all also although am an and another any are as at be because been before
    being below between both but by can could did do does doing done down during each either etc even ever
    every for from further get got had has have having he her here hers herself him himself his how
    however i if in into is it its itself just ll may me might more most much must my myself now of off on
    once one only onto or other our ours out over own per please re s same shall she should since so some
    still such t than that the their theirs them themselves then there therefore these they this those
    though through thus to too under until up upon us ve very via was we well were what when where whether
    which while who whom whose why will with within would yes yet you your yours yourself d m
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nothing|nobody|neither|nor|without|cannot|unable|non)\b|\b\w+n't\b", re.I
)
# Pairs that NLI models often take for the same, because they stand in the same places.
_OPPOSITES = [
    (re.compile(rf"\b(?:{one})\b", re.I), re.compile(rf"\b(?:{other})\b", re.I))
    for one, other in [
        ("before|earlier|previous|prior|preceding", "after|afterwards?|later|next|following|since"),
        (
            "more|over|above|at least|minimum|higher|larger|greater|longer|taller|older|exceed(?:s|ing)?",
            "less|fewer|under|below|at most|up to|maximum|lower|smaller|shorter|younger",
        ),
        (r"increas\w+|rises?|rose|rais\w+", r"decreas\w+|falls?|fell|reduc\w+|drops?"),
        (r"includ\w+", r"exclud\w+|except|plus|on top of"),
        (r"enabl\w+|(?:turn|switch) on", r"disabl\w+|(?:turn|switch) off"),
        ("required|mandatory|compulsory", "optional|voluntary"),
    ]
]
_WORD = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+")
_NAME = re.compile(r"(?<=[\w,;)] )[A-Z][^\W\d_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ments?|ings?|ions?|edly|ers?|ies|ied|ed|es|ly|al|(?<!s)s|e|y)$")
_MARKUP = re.compile(
    r"^\s*(?:```|~~~)\w*|(?:```|~~~)\s*$|^(?:\s*(?:[-*+•>]|#+|\d{1,2}[.)])\s+)+|\*\*|__|`|</?[a-z][a-z0-9]*/?>"
)
_LINK = re.compile(r"!?\[([^\][]{1,200})\]\([^()\s]{1,500}\)")
_LOOSE = re.compile(
    r"(?<=\w) (?=[,.!?;:](?: |$))| (?=' (?:s|t|m|d|re|ve|ll)\b)|(?<= ') (?=(?:s|t|m|d|re|ve|ll)\b)"
)
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")


def plain(text: str) -> str:
    """One line, without Markdown."""
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = _MARKUP.sub("", _LINK.sub(r"\1", " ".join(text.split())))
    return _LOOSE.sub("", " ".join(text.split()))


def words(text: str) -> list[str]:
    """In lower case, without accents, and with numbers in digits."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return _WORD.findall(with_digits(bare.lower()))


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    return [stem(word) for word in words(_NEGATION.sub(" ", text)) if word not in FUNCTION_WORDS]


def names(text: str) -> set[str]:
    """The terms that have a capital in the middle of a sentence."""
    return set(terms(" ".join(_NAME.findall(text))))


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


def are_opposed(one: str, other: str) -> bool:
    """Whether one has only `before`, say, where the other has only `after`."""
    return any(
        {(bool(up.search(text)), bool(down.search(text))) for text in (one, other)}
        == {(True, False), (False, True)}
        for up, down in _OPPOSITES
    )


def polarities(text: str) -> tuple[set[str], set[str]]:
    """The terms that no negation reaches, and those that directly follow one."""
    affirmed: set[str] = set()
    denied: set[str] = set()
    for clause in re.split(r"[,;:()]| but ", text):
        before, *negated = _NEGATION.split(clause)
        affirmed.update(terms(before))
        denied.update(term for rest in negated for term in terms(rest)[:1])
    return affirmed, denied


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Crude, but the same on both sides."""
    short = _ENDING.sub("", _ENDING.sub("", word))
    return short[:-1] if len(short) > 3 and short[-1] == short[-2] and short[-1].isalpha() else short


def share(part: set[str], whole: set[str]) -> float:
    """How much of `part` is in `whole`; all of it, if it is empty."""
    return len(part & whole) / len(part) if part else 1.0
