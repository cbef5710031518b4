"""Runs with just the outcomes that a test spells out, a letter for each case."""

import adjudge
from adjudge import Verdict


def _scripted(name):
    @adjudge.criterion(name=name, version="1")
    def check(case):
        """Passes, fails, is unsure, errs or is not applicable, as the answer's first letter says."""
        return {
            "P": (True, "Good."),
            "F": (False, f"Bad: {case.answer}"),
            "U": Verdict.unsure("Hard to say."),
            "E": Verdict.error("No reply."),
            "N": Verdict.not_applicable("No claim."),
        }[case.answer[0]]

    return check


QUALITY, STYLE = _scripted("quality"), _scripted("style")


def rows(letters, wording="", **columns):
    """A dash leaves the case out. A column is a value, or a function of the case's number."""
    return [
        {"id": f"c{n}", "question": f"Question {n}?", "answer": f"{letter} {n}{wording}"}
        | {name: value(n) if callable(value) else value for name, value in columns.items()}
        for n, letter in enumerate(letters)
        if letter != "-"
    ]


def run(cases, name=None, criteria=QUALITY, **columns):
    cases = rows(cases, **columns) if isinstance(cases, str) else cases
    return adjudge.evaluate(cases, criteria, name=name, progress=False, store=None if name else False)


def ids(cases):
    return [case["id"] for case in cases]
