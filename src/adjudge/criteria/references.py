"""The right answer, as sentences."""

from adjudge.core.case import Case
from adjudge.core.text import sentences


def reference_statements(case: Case) -> list[tuple[str, ...]]:
    """One list for each acceptable reference. The key facts belong to every one."""
    facts = case.key_facts or ()
    return [sentences(reference) + facts for reference in case.reference or ("",)]
