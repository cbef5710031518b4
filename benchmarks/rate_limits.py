"""How much of a provider's limit a run uses, and how many of its requests are refused.

The runs go through the real limiter and the fake provider's limits, on a simulated clock. With --http they
are whole runs over real HTTP, under the limits that are short enough to wait for.

The share is what got through, less the allowance that was free at the start, over what the limit gave
back between the first request and the last.
"""

import argparse
import asyncio
import random
import sys
from itertools import product
from pathlib import Path

import adjudge

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from fake_provider import FakeProvider, Limit
from fake_provider.simulation import simulate
from replies import sensible_reply

SHORT = {
    "10 requests a second": ({"amount": 10, "period": 1}, 200),
    "10 requests in each fixed second": ({"amount": 10, "period": 1, "windowed": True}, 200),
    "10 requests in any second": ({"amount": 10, "period": 1, "sliding": True}, 200),
    "600 requests a minute, 10 at once": ({"amount": 600, "burst": 10}, 200),
    "15,000 tokens a second": ({"amount": 15_000, "period": 1, "unit": "tokens"}, 400),
}
MINUTES = {
    "600 requests a minute": ({"amount": 600}, 2000),
    "15 requests in each fixed minute": ({"amount": 15, "windowed": True}, 200),
    "60 requests in any minute": ({"amount": 60, "sliding": True}, 400),
    "200,000 tokens a minute": ({"amount": 200_000, "unit": "tokens"}, 1000),
    "8,000 tokens a minute": ({"amount": 8000, "unit": "tokens"}, 200),
}


def cases(count):
    draw = random.Random(0)
    return [{"answer": f"{n} " + "word " * draw.randint(20, 400), "reference": "word"} for n in range(count)]


def over_http(fake, count):
    with fake:
        judge = adjudge.LLMJudge("openai:gpt-5.4-mini", base_url=fake.url)
        run = adjudge.evaluate(cases(count), "correctness", judge=judge, store=False, progress=False)
    return run.summary["criteria"]["correctness"]["pass"]


def simulated(fake, count):
    judge = adjudge.LLMJudge("openai:gpt-5.4-mini", base_url="http://127.0.0.1/v1")
    requests = [judge.render(adjudge.Match(case["answer"], (case["reference"],))) for case in cases(count)]

    async def work():
        return await asyncio.gather(*map(judge.call, requests))

    return len(simulate(fake, [judge], work)[0])


def measure(arguments, count, announced, latency, judge):
    limit = Limit(**arguments, announced=announced)
    fake = FakeProvider(sensible_reply, latency=latency, limits=[limit])
    assert judge(fake, count) == count, "a case was lost"
    accepted = [request for request in fake.requests if request.status == 200]
    used = sum(1 if limit.unit == "requests" else r.input_tokens + r.cap for r in accepted)
    share = (used - limit.size) / limit.rate / (accepted[-1].time - accepted[0].time)
    return f"{share:.0%} ({fake.stats['status_429'] / len(fake.requests):.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", action="store_true")
    limits, judge = (SHORT, over_http) if parser.parse_args().http else (SHORT | MINUTES, simulated)
    print("| Limit | Cases | Headers, 0.3 s | Headers, 1.5 s | None, 0.3 s | None, 1.5 s |")
    print("|---|---|---|---|---|---|")
    for name, (arguments, count) in limits.items():
        settings = product((True, False), (0.3, 1.5))
        cells = [measure(arguments, count, announced, latency, judge) for announced, latency in settings]
        print(f"| {name} | {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
