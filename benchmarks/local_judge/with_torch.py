"""The same model in transformers with torch, which adjudge does not depend on.

`speed` is for speed.py. `logits` rewrites checks.json, which guards the int8 graph:

    python benchmarks/local_judge/with_torch.py logits MODEL src/adjudge/judges/local/checks.json
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging


def classifier(name, dtype):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=dtype).eval()

    @torch.inference_mode()
    def classify(pairs):
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        return model(**tokenizer(premises, hypotheses, padding=True, return_tensors="pt")).logits

    return classify


def speed():
    job = json.load(sys.stdin)
    torch.set_num_threads(job["threads"])
    clock, pairs = getattr(time, job["clock"]), sorted(job["pairs"], key=lambda pair: len("".join(pair)))
    rates = {}
    for name, dtype in [("fp32", torch.float32), ("bf16", torch.bfloat16)]:
        classify = classifier(job["model"], dtype)
        start = clock()
        classify(pairs[:1])
        if rates and clock() - start > 3 / min(rates.values()):  # this processor only emulates bf16
            rates[f"{name}, one pair only"] = round(1 / (clock() - start), 2)
            continue
        for size in (1, 8):
            start = clock()
            for first in range(0, len(pairs), size):
                classify(pairs[first : first + size])
            rates[f"{name}, batches of {size}"] = round(len(pairs) / (clock() - start), 2)
    print(json.dumps(rates))


def logits(model, file):
    classify = classifier(model, torch.float32)
    pairs = [check[:2] for check in json.loads(Path(file).read_text())]
    lines = [json.dumps([*pair, [round(x, 4) for x in classify([pair])[0].tolist()]]) for pair in pairs]
    Path(file).write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    logging.disable_progress_bar()
    {"speed": speed, "logits": logits}[sys.argv[1]](*sys.argv[2:])
