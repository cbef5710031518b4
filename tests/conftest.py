import json
import os
import sys
from typing import NamedTuple

import pytest
from fake_provider import FakeProvider
from replies import sensible_reply

from adjudge.cli import main

PROVIDER_VARIABLES = (
    "OPENAI_",
    "ANTHROPIC_",
    "AZURE_",
    "GROQ_",
    "GEMINI_",
    "GOOGLE_",
    "OPENROUTER_",
    "OLLAMA_",
)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test works in an empty folder, with none of the developer's keys."""
    environment, path = dict(os.environ), list(sys.path)
    for name in environment:
        if (
            name.startswith((*PROVIDER_VARIABLES, "AWS_", "VLLM_", "LLAMA", "ADJUDGE_STORE", "GITHUB_"))
            and "CA_BUNDLE" not in name
        ):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    os.environ.clear()  # a test's .env file may have added to it
    os.environ.update(environment)
    sys.path[:] = path


@pytest.fixture
def fake(monkeypatch):
    """The provider behind `openai:MODEL`. It passes everything until `fake.reply` is set."""
    with FakeProvider(reply=sensible_reply) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
        yield provider


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """Both streams, whatever their line breaks."""
        return " ".join(f"{self.out} {self.err}".split())


@pytest.fixture
def cli(capsys):
    """Runs the command in this process: `cli("run", "cases.csv", "--json").json`."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as ended:
            status = ended.code or 0
        out, err = capsys.readouterr()
        assert "Traceback (most recent call last)" not in err, err
        return Ended(status, out, err)

    return run
