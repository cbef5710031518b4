"""CPU time and memory of sampling 1% of a log, beside parsing its JSON alone: `python reading.py [LINES]`."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from adjudge.formats.cases import read_cases

ANSWER = "Refunds go back to the card that you paid with, and take three to five working days. " * 3


def messages(n):
    return [
        {"role": "system", "content": "You answer the customers of a web shop. Be brief and exact."},
        {"role": "user", "content": f"When will I get the money back for order {n}?"},
    ]


def exchange(n):
    choice = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    response = {"id": f"chatcmpl-{n:029}", "created": 1_790_000_000 + n, "choices": [choice]}
    usage = {"prompt_tokens": 40, "completion_tokens": 60}
    return {
        "request": {"model": "gpt-4o-mini", "messages": messages(n)},
        "response": response | {"usage": usage},
    }


def conversation(n):
    return {"messages": [*messages(n), {"role": "assistant", "content": ANSWER}]}


def flat(n):
    return {"id": f"r{n}", "time": 1_790_000_000 + n, "question": messages(n)[1]["content"], "answer": ANSWER}


def trace(n):
    values = {
        "openinference.span.kind": "LLM",
        "input.value": messages(n)[1]["content"],
        "output.value": ANSWER,
    }
    span = {
        "traceId": f"{n:032x}",
        "spanId": f"{n:016x}",
        "startTimeUnixNano": str((1_790_000_000 + n) * 10**9),
        "endTimeUnixNano": str((1_790_000_001 + n) * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


LOGS = {
    "requests and responses": exchange,
    "messages with a time": lambda n: {"timestamp": 1_790_000_000 + n, **conversation(n)},
    "messages alone": conversation,
    "flat rows with ids": flat,
    "OTLP spans": trace,
}


def measure(path):
    start = time.process_time()
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)
    parsed = time.process_time()
    cases = read_cases(path, sample=0.01).cases
    parsing, sampling = parsed - start, time.process_time() - parsed
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{path.stem}: {len(cases):,} cases in {sampling:.1f} s, json.loads {parsing:.1f} s, "
        f"ratio {sampling / parsing:.1f}, {peak / 1e6:.0f} MB"
    )


def main(lines):
    for name, make in LOGS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.jsonl")
            with path.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(make(n)) + "\n" for n in range(lines))
            subprocess.run([sys.executable, __file__, path], check=True)  # for a peak of its own


if __name__ == "__main__":
    argument = sys.argv[1] if sys.argv[1:] else "1000000"
    if argument.isdigit():
        main(int(argument))
    else:
        measure(Path(argument))
