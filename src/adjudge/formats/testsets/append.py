"""Rows at the end of a text file, written in its own manner. None of its bytes changes."""

import codecs
import csv
import io
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from adjudge.core.case import column_key
from adjudge.core.errors import InputError
from adjudge.core.files import read_file
from adjudge.formats.files.streams import decode, encoding_of
from adjudge.formats.tables.delimited import csv_cell, find_dialect
from adjudge.formats.values import Row, json_line, to_json

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".yaml", ".yml")
_DELIMITED = (".csv", ".tsv")
_LOCK_SECONDS = 120


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Makes writers of one file take turns, whether they are threads or processes."""
    from filelock import SoftFileLock, Timeout

    target = path.resolve()
    lock = SoftFileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is adding to {path}. If none is, delete {lock.lock_file}."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    try:
        yield
    finally:
        lock.release()


def content_of(path: Path) -> bytes:
    """Empty for a file that is yet to be made."""
    return read_file(path) if path.exists() else b""


def check_appendable(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"Cases can be added only to a text file, and {path} would have to be written anew. "
            f"Use one of {', '.join(SUFFIXES)}."
        )
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")


class TextFile:
    """`header` is a CSV file's column names; None where rows name their own, or the file is new."""

    def __init__(self, path: Path, known: Collection[str]) -> None:
        self.path, self.content = path, content_of(path)
        self._suffix = path.suffix.lower()
        encoding = encoding_of(self.content)
        self._text = decode(self.content, encoding, str(path))
        # What is added goes in the file's byte order, and has no mark of its own.
        order = "-le" if self.content.startswith(codecs.BOM_UTF16_LE) else "-be"
        self._encoding = (
            encoding + order if encoding in ("utf-16", "utf-32") else encoding.removesuffix("-sig")
        )
        self._newline = found[0] if (found := re.search(r"\r\n?|\n", self._text)) else "\n"
        self._separator = "\t" if self._suffix == ".tsv" else ","
        self.header: list[str] | None = None
        names = frozenset(map(column_key, known))
        if self._suffix in _DELIMITED and (dialect := find_dialect(io.BytesIO(self._text.encode()), names)):
            if names.isdisjoint(map(column_key, dialect.header)):
                raise InputError(f"{path} has no column `question`. Name it with --map question=COLUMN")
            self._separator, self.header = dialect.separator, dialect.header

    def extended(self, rows: Sequence[Row]) -> bytes:
        """The content with the rows added. The caller checks that it reads back as meant."""
        text, tail = self._text, ""
        if self._suffix in _DELIMITED:
            added = self._delimited(rows)
        elif self._suffix in (".yaml", ".yml"):
            added = self._yaml(rows)
        elif (self._suffix == ".json" and not text.strip()) or self._is_json_document():
            added, tail = self._json_items(rows)
        else:
            added = "".join(json_line(row).decode() for row in rows).replace("\n", self._newline)
        if not tail and text and not text.endswith(("\n", "\r")):
            added = self._newline + added
        try:
            encoded, end = added.encode(self._encoding), tail.encode(self._encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path} is saved as {self._encoding}, which cannot hold {error.object[error.start]!r}. "
                "Save it as UTF-8, and add the case again."
            ) from None
        start = self.content[: len(self.content) - len(end)]
        # Without the mark, Excel reads a CSV file in the local code page.
        return (start or codecs.BOM_UTF8 * (self._suffix == ".csv")) + encoded + end

    def _delimited(self, rows: Sequence[Row]) -> str:
        columns = self.header or list(dict.fromkeys(column for row in rows for column in row))
        lines = [] if self.header else [columns]
        lines += [[csv_cell(row.get(column)) for column in columns] for row in rows]
        written = []
        for cells in lines:
            # The writer quotes a line break only if it is part of its own line end.
            line = io.StringIO()
            csv.writer(line, delimiter=self._separator, lineterminator="\r\n").writerow(cells)
            written.append(line.getvalue().removesuffix("\r\n") + self._newline)
        return "".join(written)

    def _yaml(self, rows: Sequence[Row]) -> str:
        import yaml

        item = re.search(r"^( *)-\s", self._text, re.MULTILINE)
        # Our reader takes YAML's numbers as text, so a tool's arguments keep their types in JSON.
        safe = [
            {name: to_json(cell) if _has_arguments(cell) else cell for name, cell in r.items()} for r in rows
        ]
        dumped = yaml.safe_dump(safe, allow_unicode=True, sort_keys=False, width=1 << 30)
        return textwrap.indent(dumped, item[1] if item else "").replace("\n", self._newline)

    def _is_json_document(self) -> bool:
        start = self._text.lstrip()
        one_object = self._suffix == ".json" and not re.match(r"[^\n]*\}\s*\n\s*\{", start)
        return start.startswith("[") or (start.startswith("{") and one_object)

    def _json_items(self, rows: Sequence[Row]) -> tuple[str, str]:
        """What goes in before the last list's end, and the text from there on."""
        indent = found[1] if (found := re.search(r"\n([ \t]+)\{", self._text)) else "  "
        items = ",".join(self._newline + indent + json_line(row).decode().rstrip() for row in rows)
        if not self._text.strip():
            return f"[{items}{self._newline}]{self._newline}", ""
        before = self._text[: max(self._text.rfind("]"), 0)].rstrip()
        return "," * (not before.endswith("[")) + items, self._text[len(before) :]


def _has_arguments(cell: object) -> bool:
    return isinstance(cell, list) and any(isinstance(item, dict) and "arguments" in item for item in cell)
