"""The files that a path, a glob or a list of them stands for."""

import glob
import os
from os import PathLike
from pathlib import Path
from typing import Any

from adjudge.core.errors import InputError


def expand(source: Any) -> list[Any]:
    """Each file once, in order. A source that is no path, such as a frame, stands for itself."""
    paths = [source] if isinstance(source, str | PathLike) else source
    if not (isinstance(paths, list | tuple) and paths and all(isinstance(p, str | PathLike) for p in paths)):
        return [source]
    files: dict[Path, str] = {}
    for path in map(os.fspath, paths):
        matches = [path]
        if glob.has_magic(path) and not os.path.exists(path):  # noqa: PTH110 (never raises)
            matches = sorted(glob.glob(os.path.expanduser(path), recursive=True))  # noqa: PTH111, PTH207
            if not (matches := [match for match in matches if not Path(match).is_dir()]):
                raise InputError(f"No file matches {path}.")
        for match in matches:
            files.setdefault(Path(match).absolute(), match)
    return list(files.values())


def is_same_file(file: Path, source: Any) -> bool:
    """Also where the source names one of the file's sheets."""
    names = {source, source.rpartition("#")[0]} if isinstance(source, str) else ()
    return any(path.is_file() and path.samefile(file) for path in (Path(name).expanduser() for name in names))
