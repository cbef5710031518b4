"""OpenTelemetry traces as rows: one for each trace in which a model answered."""

import base64
from collections import Counter
from collections.abc import Iterator
from typing import Any

from adjudge.core.errors import InputError
from adjudge.core.text import plural
from adjudge.formats.selection import Selection
from adjudge.formats.spans import Span, trace_row
from adjudge.formats.values import Row

TRACE_KEYS = frozenset({"resourceSpans", "resourceLogs", "resourceMetrics"})
_PATIENCE = 600 * 10**9  # nanoseconds after which a trace's root is no longer expected
_ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_REMOTE_PARENT = 0x200
_OURS = ("gen_ai.", "llm.", "openinference.", "retrieval.", "reranker.", "tool.", "input.", "output.")
_OURS_TOO = ("session.id", "user.id", "tag.tags")
_ERROR = (2, "STATUS_CODE_ERROR")


class Traces:
    """Gathers spans from lines of OTLP JSON. Those of one trace may come from any line of any file."""

    def __init__(self, selection: Selection[Any]) -> None:
        self._selection = selection
        self._spans: dict[str, list[Span]] = {}
        self._events: dict[str, list[tuple[str, str, Row]]] = {}  # by trace: span id, name, content
        self._latest = 0
        self._skipped: Counter[str] = Counter()

    def add(self, export: Row) -> None:
        try:
            for resource in export.get("resourceSpans") or ():
                for scope in resource.get("scopeSpans") or ():
                    for span in scope.get("spans") or ():
                        self._add_span(span)
            for resource in export.get("resourceLogs") or ():
                for scope in resource.get("scopeLogs") or ():
                    for record in scope.get("logRecords") or ():
                        self._add_event(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not OTLP JSON as exporters write it ({error!r}).") from None

    def _add_span(self, span: Row) -> None:
        end = int(span.get("endTimeUnixNano", 0))
        self._latest = max(self._latest, end)
        trace = _hex(span["traceId"])
        if trace not in self._spans and not self._selection.may_hold(trace):
            return
        parent = _hex(span.get("parentSpanId") or "")
        entry = not parent or span.get("kind") in _ENTRY_KINDS or bool(span.get("flags", 0) & _REMOTE_PARENT)
        attributes = _attributes(span)
        for event in span.get("events") or ():
            attributes |= _attributes(event)
        failed = (span.get("status") or {}).get("code") in _ERROR
        start = int(span.get("startTimeUnixNano", 0))
        self._spans.setdefault(trace, []).append(
            Span(_hex(span["spanId"]), parent, entry, start, end, failed, attributes, [])
        )

    def _add_event(self, record: Row) -> None:
        """Some instrumentation sends the messages as log records, beside the spans."""
        names = (pair["value"] for pair in record.get("attributes") or () if pair["key"] == "event.name")
        name = record.get("eventName") or _value(next(names, {})) or ""
        trace = _hex(record.get("traceId") or "")
        if name.startswith("gen_ai.") and trace and self._selection.may_hold(trace):
            body = _value(record.get("body") or {})
            content = _attributes(record) | (body if isinstance(body, dict) else {})
            self._events.setdefault(trace, []).append((_hex(record.get("spanId") or ""), name, content))

    def rows(self) -> Iterator[Row]:
        """In the order in which the traces began."""
        for trace in sorted(self._spans, key=lambda trace: min(span.start for span in self._spans[trace])):
            spans = {span.id: span for span in self._spans.pop(trace)}  # an exporter may send one twice
            for span_id, name, content in self._events.pop(trace, ()):
                if span_id in spans:
                    spans[span_id].events.append((name, content))
            if not any(span.kind for span in spans.values()):
                continue  # a health check, say
            # A span is exported when it ends, so the root comes last.
            rooted = any(span.entry and span.parent not in spans for span in spans.values())
            if not rooted and self._latest - max(span.end for span in spans.values()) < _PATIENCE:
                self._skipped["whose root span is not written yet"] += 1
            elif row := trace_row(sorted(spans.values(), key=lambda span: span.start)):
                yield {"id": trace, **row}
            elif any(span.kind == "model" for span in spans.values()):
                why = "without the messages' text (see OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT)"
                self._skipped[why] += 1

    def notes(self) -> list[str]:
        return [f"{plural(count, 'trace')} {why}" for why, count in self._skipped.items()]


def _hex(name: str) -> str:
    """OTLP asks for hex, but protobuf's own JSON printer writes base64."""
    return base64.b64decode(name).hex() if name.endswith("=") else name.lower()


def _attributes(holder: Row) -> Row:
    return {
        pair["key"]: _value(pair.get("value") or {})
        for pair in holder.get("attributes") or ()
        if pair["key"].startswith(_OURS) or pair["key"] in _OURS_TOO
    }


def _value(tagged: Row) -> Any:
    for kind, value in tagged.items():
        if kind == "arrayValue":
            return [_value(item) for item in value.get("values") or ()]
        if kind == "kvlistValue":
            return {pair["key"]: _value(pair.get("value") or {}) for pair in value.get("values") or ()}
        return int(value) if kind == "intValue" else value
    return None
