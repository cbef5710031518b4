"""A model provider on loopback, scriptable down to its faults.

    with FakeProvider(reply=lambda system, user, schema: '{"verdict": "pass"}') as fake:
        ...  # point OPENAI_BASE_URL at fake.url, then look at fake.requests

`reply` returns the model's text, or one of the things in `script`. `python -m fake_provider` runs the same
server as a process.
"""

from fake_provider import script
from fake_provider.instances import any_reply, instance_of
from fake_provider.limits import Limit
from fake_provider.script import DROP, HANG, Completion, Http, in_turn
from fake_provider.server import FakeProvider
from fake_provider.wires import Received

__all__ = [
    "DROP",
    "HANG",
    "Completion",
    "FakeProvider",
    "Http",
    "Limit",
    "Received",
    "any_reply",
    "in_turn",
    "instance_of",
    "script",
]
