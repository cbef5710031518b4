"""A run's results, or any other table, as a file."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from adjudge.core.errors import InputError
from adjudge.core.run import RunData
from adjudge.formats.files.atomic import atomic_write
from adjudge.formats.files.sources import expand, is_same_file
from adjudge.formats.runfile import result_cells, result_columns, run_rows
from adjudge.formats.tables.delimited import write_delimited
from adjudge.formats.tables.parquet import require_pyarrow, write_parquet
from adjudge.formats.values import json_line

SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")


def check_output(path: str | PathLike[str], source: object = None) -> None:
    """Refuses now what would otherwise fail after the judge has been paid, or would replace the `source`."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: the name must end in one of {', '.join(SUFFIXES)}.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {file.parent} does not exist. Create it first.")
    if file.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if file.exists() and any(is_same_file(file, each) for each in expand(source)):
        raise InputError(f"Cannot write {path}: it is the input, which would be lost. Choose another name.")
    if not os.access(file.parent, os.W_OK) or (file.exists() and not os.access(file, os.W_OK)):
        raise InputError(f"Cannot write {path}: it or its folder is read-only.")
    if file.suffix.lower() == ".parquet":
        require_pyarrow(str(path))


def result_rows(run: RunData) -> Iterator[dict[str, Any]]:
    """The input's columns, then each criterion's outcome, score and reason."""
    blank, columns = dict.fromkeys(run.info.columns), result_columns(run.info)
    return ({**blank, **case.row, **result_cells(verdicts, columns)} for case, verdicts in run.results)


def write_run(run: RunData, path: str | PathLike[str]) -> None:
    """A `.jsonl` file holds the whole run, and `read_run` reads it."""
    columns = [*run.info.columns, *(name for names in result_columns(run.info).values() for name in names)]
    if Path(path).suffix.lower() == ".jsonl":
        _write_lines(run_rows(run), path)
    else:
        write_table(columns, result_rows(run), path)


def write_table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], path: str | PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".jsonl":
        _write_lines(({column: row[column] for column in columns if column in row} for row in rows), path)
        return
    check_output(path)
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            from adjudge.formats.tables.workbooks import write_workbook

            write_workbook(columns, rows, file)
        elif suffix == ".parquet":
            write_parquet(columns, rows, file)
        else:
            write_delimited(columns, rows, file, "\t" if suffix == ".tsv" else ",")


def _write_lines(rows: Iterable[Mapping[str, Any]], path: str | PathLike[str]) -> None:
    check_output(path)
    with atomic_write(path) as file:
        file.writelines(map(json_line, rows))
