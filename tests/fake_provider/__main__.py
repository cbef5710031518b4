"""Prints its URL, then serves until it is ended. GET /stats counts what it saw, and DELETE /stats resets."""

import argparse
import asyncio
import contextlib
import pkgutil

from fake_provider import FakeProvider, Limit, script

parser = argparse.ArgumentParser(prog="python -m fake_provider", description=__doc__)
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--latency", type=float, default=0.0, help="seconds for each reply")
parser.add_argument("--reply", default="fake_provider:any_reply", help="MODULE:FUNCTION that writes replies")
parser.add_argument("--requests", type=float, help="limit on requests for each period")
parser.add_argument("--tokens", type=float, help="limit on tokens for each period")
parser.add_argument("--period", type=float, default=60.0, help="seconds")
parser.add_argument("--silent", action="store_true", help="send no rate-limit headers")
parser.add_argument("--slots", type=int, help="replies worked on at once; the rest queue")
parser.add_argument("--key", help="the only API key to take")
parser.add_argument("--unreliable", action="store_true", help="429s, 500s, cut-off replies, drops and hangs")
options = parser.parse_args()

reply = pkgutil.resolve_name(options.reply)
limits = [
    Limit(amount, options.period, unit, announced=not options.silent)
    for unit in ("requests", "tokens")
    if (amount := getattr(options, unit))
]
fake = FakeProvider(
    script.unreliable(reply) if options.unreliable else reply,
    latency=options.latency,
    limits=limits if limits or options.silent else None,
    slots=options.slots,
    key=options.key,
    port=options.port,
    keep_requests=False,
)
with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(fake.serve(lambda: print(fake.url, flush=True)))
