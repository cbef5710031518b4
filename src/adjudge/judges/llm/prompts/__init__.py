"""One template for each kind of question: how it is put to a language model, and how the reply is read."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from adjudge.core.exchange import Request
from adjudge.core.questions import Answer, Compose, Coverage, Grade, Match, Overlap, Question, Support
from adjudge.judges.llm.prompts import compose, grade, match, overlap, support

REVISION = "1"  # raise it when a template's meaning changes: scores from before then no longer compare


class _Template(NamedTuple):
    render: Callable[[Any], Request]
    read: Callable[[Any, str], Any]


_TEMPLATES: dict[type[Question[Any]], _Template] = {
    Match: _Template(match.render, match.read),
    Support: _Template(support.render, support.read),
    Coverage: _Template(support.render_coverage, support.read_coverage),
    Overlap: _Template(overlap.render, overlap.read),
    Grade: _Template(grade.render, grade.read),
    Compose: _Template(compose.render, compose.read),
}


def supports(kind: type[Question[Any]]) -> bool:
    return kind in _TEMPLATES


def render(question: Question[Any]) -> Request:
    return _TEMPLATES[type(question)].render(question)


def read(question: Question[Answer], text: str) -> Answer:
    return cast(Answer, _TEMPLATES[type(question)].read(question, text))
