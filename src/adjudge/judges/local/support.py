"""Do the passages support each statement?"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from adjudge.core.exchange import Request
from adjudge.judges.local.claims import Claim, claims, yes_or_no
from adjudge.judges.local.evidence import Models, Signs, Source, logits
from adjudge.judges.local.fitted import Heads
from adjudge.judges.local.language import is_english
from adjudge.judges.local.nli import TooLong
from adjudge.judges.local.passages import Piece
from adjudge.judges.local.words import terms

CERTAIN = 0.99
NOT_ENGLISH = "The embedded judge reads English only."
TOO_LONG = "The text is too dense for the embedded judge to read in full."


class Checked(NamedTuple):
    """A claim has `signs` for the head to weigh, or else a rule gives it a `probability` or a `note`."""

    claim: Claim
    evidence: Sequence[Piece] = ()
    signs: Signs | None = None
    probability: float | None = None
    note: str = ""


def measure(request: Request, models: Models) -> list[Checked]:
    found = [claim for claim in claims(request["statements"]) if claim.kind in ("claim", "code")]
    if not is_english("\n".join(request["statements"]), models.encoder.is_word):
        return [Checked(claim, note=NOT_ENGLISH) for claim in found]
    foreign = [not is_english(passage, models.encoder.is_word) for passage in request["passages"]]
    source = Source([p * (not skip) for p, skip in zip(request["passages"], foreign, strict=True)], models)
    checked = check(found, source, models, request["question"], request["history"])
    # What the English passages lack may stand in the others.
    return [each._replace(note=NOT_ENGLISH) for each in checked] if any(foreign) else checked


def check(
    found: Sequence[Claim], source: Source, models: Models, question: str, history: str
) -> list[Checked]:
    checked = []
    for claim in found:
        if not source.pieces:
            checked.append(Checked(claim, probability=1 - CERTAIN))
        elif copy := source.copy_of(claim):
            checked.append(Checked(claim, [copy], probability=CERTAIN))
        else:
            hypothesis = standalone(claim, question)
            evidence = source.evidence(hypothesis)
            try:
                inference = models.nli.infer(evidence.premise, hypothesis)
            except TooLong:
                checked.append(Checked(claim, note=TOO_LONG))
                continue
            named = source.wording(claim.text, evidence, f"{history}\n{question}") | logits(inference)
            named |= {"claims": math.log(len(found)), "from_data": evidence.pieces[0].from_data}
            checked.append(Checked(claim, evidence.pieces, Signs(named, inference.state)))
    return checked


def conclude(checked: Sequence[Checked], heads: Heads) -> dict[str, Any]:
    found = []
    for each in checked:
        probability = heads["support"].probability(each.signs) if each.signs else each.probability
        open_to_doubt = probability is None or (each.note and probability < 0.5)
        found.append(
            {
                "statement": each.claim.sentence,
                "probability": None if open_to_doubt else probability,
                "contradicted": each.signs is not None and each.signs.named["contradicts"] > 0,
                "evidence": list(dict.fromkeys((piece.passage, piece.quote) for piece in each.evidence))[:3],
                "note": each.note if open_to_doubt else "",
            }
        )
    return {"claims": found}


def standalone(claim: Claim, question: str) -> str:
    """An opening `Yes.` or `Paris` says something only together with its question."""
    elliptical = (
        len(terms(claim.text)) < (3 if yes_or_no(claim.text) is not None else 2)
        or len(claim.text.split()) <= 3
    )
    return after(question, claim.text) if claim.sentence == 0 and elliptical else claim.text


def after(question: str, text: str) -> str:
    """Of a long question, the end: that is where a user who pasted something asks about it."""
    asked = " ".join(question.split()[-40:])[-300:]
    return f"{asked}{'?' if asked[-1:].isalnum() else ''} {text}".strip()
