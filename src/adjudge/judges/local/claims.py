"""Turns an answer's sentences into claims that can be checked alone, and sets the rest aside."""

import re
import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple

from adjudge.judges.local.words import is_negated, plain, terms

LONGEST = 450  # characters; a longer sentence is checked in parts

_SOURCE = (
    r"(?:(?:the|these|this|our|my|your|all|both) )?(?:(?:given|provided|above|available|retrieved|three) )*"
    r"(?:passages?|contexts?|documents?|documentation|articles?|texts?|sources?|information|(?:structured )?data"
    r"|faq|knowledge base)(?: \d+(?:(?:,| and|, and| &) (?:passage )?\d+)*)?(?: (?:provided|given|above|i have))?"
)
_CITATION = re.compile(
    rf" ?\( ?(?:(?:see|from|per|(?:as )?(?:\w+ed )?in|according to|source:|ref:) )?{_SOURCE}\)| ?\[\^?(?:\w+ ?)?\d{{1,2}}(?:, ?\d{{1,2}})*\]"
    rf"|,? (?:as \w+ed in|according to|based on) {_SOURCE}(?=[,.:]|$)"
    rf"|\b{_SOURCE} (?:\w+ )?(?:states?|says?|mentions?|notes?|explains?|suggests?|indicates?|reports?) that "
    r"|(?<=\bpassage) \d\b",
    re.I,
)
_OPENER = re.compile(
    rf"(?:(?:based on|according to|from|as \w+ed in|in) (?:the information (?:\w+ )?in )?{_SOURCE}[,:]"
    r"|(?:step|passage) \d+[:.]|(?:please )?(?:note|keep in mind|be aware) that"
    r"|it(?:'s| is) (?:also )?(?:important to note|worth noting) that"
    r"|(?:i'm|i am|we're|we are) (?:so |very |really )?(?:sorry|afraid)(?:, but|,| but| that)?"
    r"|(?:sure|certainly|of course|absolutely|hi|hello|hey|sorry|unfortunately|good news|great question|however"
    r"|additionally|also|furthermore|moreover|therefore|overall|finally|in (?:summary|short|conclusion|addition)"
    r"|so|answer|summary|note|first|second|third|next|then|lastly)(?:,|:|!| -)) ",
    re.I,
)
_REFUSAL = re.compile(
    r"\b(?:i|we)(?:'m|'re| am| are)? (?:really |currently |still |simply )?(?:do not|don't|did not|didn't|cannot"
    r"|can't|could not|couldn't|unable to|not able to|wasn't able to|was unable to) (?:\w+ly )?(?:know|find|answer"
    r"|say|tell|determine|locate|confirm|help with|assist|(?:have|see|provide|give)\b.{0,40}\b(?:information|info"
    r"|details?|answer|response|anything|data|access|knowledge))"
    r"|\bi(?:'m| am) (?:not (?:sure|certain|aware)|unsure)|\bi (?:have|found|see) (?:nothing|no (?:\w+ )?(?:idea"
    r"|information|details|answer|data|record))|^(?:unable to answer|no idea|not sure|unknown\W*$|as an ai\b)"
    rf"|\b{_SOURCE} (?:do not|don't|does not|doesn't|did not) (?:\w+ly )?(?:provide|mention|say|specify|contain"
    r"|include|give|state|address|cover|offer|discuss)"
    r"|\b(?:no|not enough|insufficient|n't enough) (?:\w+ )?(?:information|mention)\b"
    rf"|\bnot (?:\w+ly )?(?:mentioned|specified|stated|provided|covered|found|given) in {_SOURCE}"
    r"|\b(?:not possible|impossible|unable) to (?:answer|determine|say)|\bcannot be (?:answered|determined)",
    re.I,
)
_COURTESY = re.compile(
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))\b(?: \w+){0,2}\W*$"
    r"|(?:sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|no (?:problem|worries)|don't worry|good (?:news|luck)"
    r"|(?:that's a )?(?:great|good) question|you're welcome|(?:best|kind) regards|cheers|enjoy|that's it)\W*$"
    r"|(?:(?:yes|yeah|oh|wow|well),? )?(?:i (?:really |also |totally )?(?:love|like|agree|enjoy)\b(?! (?:that|how)\b)"
    r"|(?:me too|i think so(?: too)?|that(?:'s| is) (?:so |very |really )?(?:funny|great|cool|interesting|true))\W*$)"
    r"|(?:thanks|thank you)\b(?! to)|(?:i |we )?hope (?:this|that|it|you)\b|have a (?:\w+ ){1,2}\w+\W*$"
    r"|(?:(?:i'm|i am|we're|we are) )?(?:so |very |really )?sorry\b|(?:i|we) (?:apologi[sz]e|understand|appreciate)\b"
    r"|(?:(?:i'm|i am|i'd be|i would be|we're|always) )?(?:happy|glad|here) to (?:help|assist)|i can help\b"
    r"|(?:if [^,]{1,80}, )?(?:please |just )?(?:let (?:me|us) know|feel free to (?:ask|reach|contact|let|get)"
    r"|(?:don't|do not) hesitate|i(?:'d| would|'ll| will) be (?:happy|glad))"
    r"|(?:if [^,]{1,80}, )?(?:please |you (?:can|could|may want to) |i(?:'d)? (?:suggest|recommend) )?"
    r"(?:contact|reach out to|ask|check with|consult)(?:ing)? (?:\w+ ){0,3}"
    r"(?:support|team|us|service|professional)(?: for (?:\w+ ?){1,4})?\W*$",
    re.I,
)
_ANNOUNCEMENT = re.compile(r"(?:here(?:'s| is| are)|below (?:is|are))\b|.*\b(?:steps|as follows)\b", re.I)
_TURN = re.compile(r"[,;:] (?:but|however,?|though|although|and|so) |; | - ", re.I)
_SPECIFIC = re.compile(r"\d|@|://")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)])\s")
_YES_OR_NO = re.compile(r"(yes|yep|yeah|no|nope)(?:[,.!:;]| -|$)", re.I)

Kind = Literal["claim", "code", "refusal", "aside"]


class Claim(NamedTuple):
    sentence: int  # counted from 0
    kind: Kind
    text: str


def claims(statements: Sequence[str]) -> list[Claim]:
    """At least one for each statement."""
    found: list[Claim] = []
    lead = ""
    for index, statement in enumerate(statements):
        kind, text = _classify(statement, last=index == len(statements) - 1)
        if not _ITEM.match(statement):
            lead = text if text.endswith(":") and len(text) < 100 and not _ANNOUNCEMENT.match(text) else ""
        elif kind == "claim" and lead and len(text.split()) <= 6:
            text = f"{lead} {text}"
        found += [Claim(index, kind, part) for part in parts(text)]
    return found


def parts(text: str) -> list[str]:
    """Of about equal length, and none longer than LONGEST."""
    if len(text) <= LONGEST:
        return [text]
    return textwrap.wrap(text, min(LONGEST, len(text) // -(-len(text) // LONGEST) + 30))


def yes_or_no(text: str) -> bool | None:
    """The word that the text opens with, if it is one of these."""
    found = _YES_OR_NO.match(text)
    return found[1][0] in "yY" if found else None


def without_yes_or_no(text: str) -> str:
    """`Yes, you can skip it` and `No, you need not do it` agree, but an NLI model sees only the clash."""
    rest = _YES_OR_NO.sub("", text, count=1).strip() if _YES_OR_NO.match(text) else text
    return rest if len(terms(rest)) >= 2 else text


def _classify(statement: str, last: bool) -> tuple[Kind, str]:
    whole = plain(statement)
    if statement.lstrip().startswith(("```", "~~~")):
        return "code" if whole else "aside", whole
    text = _CITATION.sub("", whole)
    if _COURTESY.match(text) and not _TURN.search(text) and not _SPECIFIC.search(text) and _is_brief(text):
        return "refusal" if _REFUSAL.search(text) else "aside", text
    while opener := _OPENER.match(text):
        text = text[opener.end() :]
    kind = _idle(text)
    if kind is None and not last and _is_heading(statement, text):
        kind = "aside"
    if kind is None:
        return "claim", text
    # "I don't know the fee, but returns are free" does claim something.
    said = [each for each in _TURN.split(text) if _idle(each) is None and len(terms(each)) >= 2]
    return ("claim", "; ".join(said)) if said and text[-1] not in "?:" else (kind, text)


def _idle(text: str) -> Kind | None:
    if _REFUSAL.search(text):
        return "refusal"
    polite = text.endswith("?") or (_COURTESY.match(text) and _is_brief(text))
    return "aside" if (polite and not _SPECIFIC.search(text)) or not any(map(str.isalnum, text)) else None


def _is_brief(text: str) -> bool:
    return len(text.split()) <= 25


def _is_heading(statement: str, text: str) -> bool:
    if text.endswith(":"):
        return bool(_ANNOUNCEMENT.match(text)) or (
            len(text.split()) <= 12 and not _SPECIFIC.search(text) and not is_negated(text)
        )
    return statement.startswith("#") and not _SPECIFIC.search(text)
