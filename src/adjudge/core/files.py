"""Reads the small files that users name: rubrics, policies, templates."""

from os import PathLike
from pathlib import Path

from adjudge.core.errors import InputError


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text_file(path: str | PathLike[str]) -> str:
    """The same text whichever system saved it."""
    try:
        return read_file(path).decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from None
