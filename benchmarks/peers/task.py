"""What every peer's script is given."""

import json
import sys
from pathlib import Path

TASK, TUNED = sys.argv[1], sys.argv[2] == "tuned"
ROWS = [json.loads(line) for line in Path("cases.jsonl").read_text().splitlines()]
MODEL, EMBEDDINGS = "gpt-4o-mini", "text-embedding-3-small"
CONCURRENCY = 128
CORRECTNESS = "Does the answer give the same key information as the reference?"
