import json
from typing import NoReturn

from adjudge.core.case import Case
from adjudge.criteria.criterion import Score, criterion


@criterion(version="1")
def valid_json(case: Case) -> Score:
    """Is the whole answer valid JSON, with no prose or code fence around it?"""
    try:
        json.loads(case.answer or "", parse_constant=_refuse)
    except ValueError as error:
        return Score(0, f"Not JSON: {error}.")
    return Score(1, "Valid JSON.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
