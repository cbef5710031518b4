"""The ids of cases whose input gives none. Baselines and samples rest on them, so they must never change."""

import unicodedata
from typing import Any

from adjudge.core.digest import digest
from adjudge.formats.cells import read_text
from adjudge.formats.fields import Layout
from adjudge.formats.logs import body, request_messages, response_time
from adjudge.formats.values import Row, plain, structure

_LENGTH = 12
_UNIQUE = 20  # shorter response ids repeat: Ollama's are a number below 1,000


def request_id(layout: Layout, row: Row) -> str | None:
    """What tells a logged request from another with the same question. None for a row of a test set."""
    if layout.is_test_set:
        return None
    if own := layout.value(row, "request_id"):
        return read_text(own)
    question, response = layout.value(row, "question"), layout.value(row, "answer")
    response = body(structure(response) if type(response) is str and response[:1] == "{" else response)
    reply = response.get("id") if "model" in response or "choices" in response else None
    if type(reply) is str and len(reply) >= _UNIQUE:
        return reply
    moment = layout.value(row, "time") or (response_time(response) if reply or "model" in response else None)
    if not moment and not reply:
        return None
    messages = layout.value(row, "messages") or request_messages(question)
    return digest(f"{moment} {reply} {_last_said(messages) or question}", _LENGTH + 4)


def _last_said(messages: Any) -> Any:
    for message in reversed(messages) if type(messages := structure(messages)) is list else ():
        if type(message) is dict and message.get("role") == "user":
            return message.get("content")
    return None


def content_id(layout: Layout, row: Row) -> str:
    """From what the system under test was given. Its answer and its system prompt may change between runs."""
    question = layout.value(row, "question")
    if layout.is_flat and type(question) is str and (text := read_text(question)) and text[0] not in "[{":
        return digest(_spelling(text), _LENGTH)
    fields = layout.fields(row := plain(row), texts_only=True)
    history = [(role, _spelling(text)) for role, text in fields.get("history", ()) if role != "system"]
    if question := _spelling(fields.get("question", "")):
        return digest([question, history] if history else question, _LENGTH)
    given = {name: fields[name] for name in ("contexts", "reference", "key_facts") if fields.get(name)}
    if not given and not history:
        used = {place.column for place in layout.places.values()}
        given = {name: text for name, value in row.items() if name not in used and (text := read_text(value))}
    return digest([given, history], _LENGTH)


def _spelling(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)
