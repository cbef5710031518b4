"""A small application under real instrumentation: `python traced_app.py openinference|genai OUT`.

It writes what a collector's file exporter would: one OTLP JSON object a line, each with a single span.
"""

import json
import sys
from contextlib import contextmanager

from google.protobuf.json_format import MessageToDict
from openai import OpenAI
from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

convention, out = sys.argv[1:]
spans, records = InMemorySpanExporter(), InMemoryLogRecordExporter()
tracers, loggers = TracerProvider(), LoggerProvider()
tracers.add_span_processor(SimpleSpanProcessor(spans))
loggers.add_log_record_processor(SimpleLogRecordProcessor(records))
trace.set_tracer_provider(tracers)
logs.set_logger_provider(loggers)
tracer = trace.get_tracer("shop")
DOCUMENTS = [
    {"id": "refunds", "content": "Refunds take 3 days."},
    {"id": "hours", "content": "We open at 9."},
]

if convention == "openinference":
    from openinference.instrumentation import get_retriever_attributes
    from openinference.instrumentation.openai import OpenAIInstrumentor

    def retrieval_attributes(query):
        kind = {"openinference.span.kind": "RETRIEVER", "input.value": query}
        return kind | get_retriever_attributes(documents=DOCUMENTS)
else:
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    def retrieval_attributes(query):
        found = {"gen_ai.retrieval.query.text": query, "gen_ai.retrieval.documents": json.dumps(DOCUMENTS)}
        return {"gen_ai.operation.name": "retrieval", **found}


OpenAIInstrumentor().instrument()
client = OpenAI()


def chat(messages, **options):
    return (
        client.chat.completions.create(model="gpt-4o-mini", messages=messages, **options).choices[0].message
    )


@contextmanager
def request():
    with tracer.start_as_current_span("POST /ask", kind=trace.SpanKind.SERVER):
        yield


with request():
    question = "How long do refunds take?"
    with tracer.start_as_current_span("search", attributes=retrieval_attributes(question)):
        passages = "\n".join(document["content"] for document in DOCUMENTS)
    chat([{"role": "user", "content": f"Passages:\n{passages}\n\nQuestion: {question}"}])

with request():
    pass  # a health check

with request():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is order 7?"}]
    tool = {"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}
    asked = chat(messages, tools=[tool])
    result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "In Köln"}
    chat([*messages, asked.model_dump(exclude_none=True), result])

earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello!"}]
chat([*earlier, {"role": "user", "content": [{"type": "text", "text": "Wann öffnet ihr?"}]}])

exports = [encode_logs([record]) for record in records.get_finished_logs()]
exports += [encode_spans([span]) for span in spans.get_finished_spans()]
with open(out, "w", encoding="utf-8") as file:  # noqa: PTH123
    file.writelines(json.dumps(MessageToDict(export)) + "\n" for export in exports)
