"""Bytes from a path or from standard input: unpacked, within limits, and as UTF-8 where they are text."""

import codecs
import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from adjudge.core.errors import InputError, suggestion
from adjudge.formats.files.limits import MAX_DOCUMENT, check_document, check_expansion

CHUNK = 1 << 20
# What spreadsheets and shells save. Given more code pages, the library misreads even English text.
_ENCODINGS = ["utf_16", "utf_32", "cp1252"]
# Western text has neither: UTF-8 with a damaged byte elsewhere, or a word in another script's code page.
_NOT_WESTERN = re.compile(
    rb"\xe2\x80[\x90-\xa6]|\xc3[\x9f-\xbc]|[\xb0-\xfe]{5}|(?:[\x81-\x83][\x40-\xfc]){4}"
)
_log = logging.getLogger("adjudge")


@contextmanager
def open_bytes(path: str, name: str) -> Iterator[IO[bytes]]:
    """A stream that can seek. `-` is standard input, and gzip is known by its first bytes."""
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb", CHUNK))
            if path == "-" or not stream.seekable():
                stream = stack.enter_context(_spooled(stream))
            if peek(stream, 2) == b"\x1f\x8b":
                stream = io.BufferedReader(_Unpacked(stream, name), CHUNK)
            yield stream
    except FileNotFoundError:
        wanted = Path(path)
        neighbours = [file.name for file in wanted.parent.glob("*")]
        raise InputError(f"{name}: no such file.{suggestion(wanted.name, neighbours)}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{name}: the gzip data is damaged or cut off. Copy the file again.") from None
    except OSError as error:
        if Path(path).is_dir():
            raise InputError(
                f"{name} is a folder. Name a file, or a pattern such as '{name}/*.jsonl'."
            ) from None
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def peek(stream: IO[bytes], size: int) -> bytes:
    start = stream.tell()
    head = stream.read(size)
    stream.seek(start)
    return head


def read_whole(stream: IO[bytes], name: str) -> bytes:
    content = io.BytesIO()
    while content.tell() <= MAX_DOCUMENT and (chunk := stream.read(CHUNK)):
        content.write(chunk)
    check_document(name, content.tell())
    return content.getvalue()


def as_utf8(stream: IO[bytes], name: str, *, whole: bool) -> IO[bytes]:
    """The same text in UTF-8, past any byte-order mark. Unless `whole`, only its start is examined."""
    if not _is_utf8(stream, whole):
        stream = io.BytesIO(_decode(read_whole(stream, name), name).encode())
    if peek(stream, 3) == codecs.BOM_UTF8:
        stream.read(3)
    if peek(stream, 200).count(0) > 8:
        raise InputError(f"{name} is not text, or is UTF-16 without a byte-order mark. Save it as UTF-8.")
    return stream


def _is_utf8(stream: IO[bytes], whole: bool) -> bool:
    start, decode = stream.tell(), codecs.getincrementaldecoder("utf-8")().decode
    try:
        while decode(stream.read(CHUNK)) and whole:
            pass
        decode(b"", final=whole)
    except UnicodeDecodeError:
        return False
    finally:
        stream.seek(start)
    return True


def _decode(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Its test for garbled text is off, since Finnish and Icelandic fail it.
    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf")).best()
    if match is None or (match.encoding == "cp1252" and _NOT_WESTERN.search(content)):
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"{name}, line {line}: the text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    if match.encoding == "cp1252":
        _log.warning("%s is not UTF-8, and was read as Windows-1252.", name)
    return str(match)


def _spooled(pipe: IO[bytes]) -> IO[bytes]:
    import shutil
    import tempfile

    if pipe.isatty():
        raise InputError("Nothing is piped to standard input. Name a file, or pipe one in.")
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    shutil.copyfileobj(pipe, copy)
    copy.seek(0)
    return cast(IO[bytes], copy)


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: IO[bytes], name: str) -> None:
        self._size = packed.seek(0, io.SEEK_END)
        packed.seek(0)
        self._file, self._name = gzip.GzipFile(fileobj=packed, mode="rb"), name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        check_expansion(self._name, self._size, self._file.tell())
        return count
