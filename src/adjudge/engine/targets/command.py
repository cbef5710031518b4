"""A program as the target: the case on standard input, the answer on standard output, and no shell."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from adjudge.core.errors import InputError
from adjudge.core.secrets import scrub
from adjudge.engine.targets.base import BUSY, UNREACHABLE, Failed, Inputs, Target, Transient
from adjudge.engine.targets.options import Options
from adjudge.formats.files.limits import MAX_CELL
from adjudge.formats.values import to_json

TRY_AGAIN = 75  # EX_TEMPFAIL
_PLAIN_WORD = re.compile(r"-m|(?!-)[\w./\\-]+|[A-Z]:[\w./\\ -]+")


class CommandTarget(Target):
    prints = True

    def __init__(self, command: str, options: Options, folder: Path | None = None) -> None:
        self._words, self._folder = _split(command), folder
        self._as_text = options.choice("input", "json", "text") == "text"
        self.names = ["question"] if self._as_text else []
        program = self._words[0]
        is_path = re.search(r"[/\\]", program)
        if not (found := shutil.which(Path(folder or "", program).absolute() if is_path else program)):
            raise InputError(
                f"The target's program {program.partition('=')[0]!r} was not found, or cannot be run."
            )
        self._program = os.fspath(found)
        shown = list(takewhile(_PLAIN_WORD.fullmatch, self._words))[:3]  # later words may be keys
        self.description = f"cmd:{scrub(' '.join(shown))}{' …' * (len(shown) < len(self._words))}"
        self.secrets = [word.rpartition("=")[2] for word in self._words[len(shown) :] if len(word) >= 12]
        self.identity = [self._words, self._as_text]

    async def answer(self, inputs: Inputs) -> str:
        return await self.run(f"{inputs['question'] if self._as_text else to_json(inputs)}\n")

    async def run(self, given: str, arguments: Sequence[str] = ()) -> str:
        try:
            process = await asyncio.create_subprocess_exec(
                *(self._program, *self._words[1:], *arguments),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=self._folder,
                env={"PYTHONIOENCODING": "utf-8", **os.environ},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{self.description} cannot be started: {error}.") from None
        assert process.stdin and process.stdout and process.stderr
        complaints = asyncio.create_task(_last_line(process.stderr))
        try:
            process.stdin.write(given.encode())
            process.stdin.close()
            output = await _whole(process.stdout)
            said, status = await complaints, await process.wait()
        except BaseException:
            complaints.cancel()
            await _end(process)
            raise
        if status == 0:
            return output.decode("utf-8-sig", errors="replace")
        told = f"The target ended with status {status}: {said}".removesuffix(": ")
        raised = said.partition(":")[0]  # the last line of a traceback
        if status == TRY_AGAIN or BUSY.search(raised) or UNREACHABLE.search(raised):
            raise Transient(told, busy=bool(BUSY.search(raised)))
        raise Failed(told)


def _split(command: str) -> list[str]:
    try:
        words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise InputError(f"The target's command cannot be read: {error}.") from None
    if not words:
        raise InputError("The target names no command. Write it as cmd:python bot.py.")
    if re.search(r"\{\{ *\w+ *\}\}", command):
        raise InputError("A command gets the case on standard input, as JSON, and not through {{…}}.")
    if operators := {"|", "||", "&&", ";", "<", ">", ">>", "2>&1"}.intersection(words):
        raise InputError(f"The target's command runs without a shell. For {min(operators)}, use a script.")
    return words


async def _whole(stream: asyncio.StreamReader) -> bytes:
    try:
        await stream.readexactly(MAX_CELL + 1)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    raise Failed(f"The target wrote more than {MAX_CELL:,} bytes, the limit.")


async def _last_line(stream: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await stream.read(1 << 16):
        tail = (tail + chunk)[-4096:]
    return tail.decode(errors="replace").strip().rpartition("\n")[2]


async def _end(process: Process) -> None:
    """With whatever it started: its session is its own."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), 2)
