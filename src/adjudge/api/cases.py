"""Test sets: writing one, checking it and adding to it."""

import asyncio
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from adjudge.analysis import testsets
from adjudge.api.adding import add_cases as add_cases
from adjudge.api.generating import agenerate_cases as agenerate_cases
from adjudge.api.generating import generate_cases as generate_cases
from adjudge.core.errors import InputError
from adjudge.formats.cases import read_cases
from adjudge.formats.tables import Source


def check_cases(
    cases: Source,
    *,
    map: Mapping[str, str] | None = None,
    by: str | Iterable[str] | None = None,
    min_slice: int = testsets.THIN,
) -> dict[str, Any]:
    """Duplicates, doubtful references and gaps in a test set, and the smallest drop that it can show.

    It asks no judge. `by` names the columns to slice by, and a slice of under `min_slice` cases is thin.
    """
    found = read_cases(cases, map)
    if not any(case.question or case.answer for case in found.cases):
        raise InputError(f"{found.source} has no questions. Name their column with --map question=COLUMN")
    return testsets.check(found, [by] if isinstance(by, str) else list(by or ()) or None, min_slice)


@functools.wraps(check_cases, assigned=["__doc__"])
async def acheck_cases(cases: Source, **options: Any) -> dict[str, Any]:
    return await asyncio.to_thread(check_cases, cases, **options)
