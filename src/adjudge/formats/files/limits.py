"""How much a file may hold. docs/files.md states these."""

from adjudge.core.errors import InputError

MAX_CELL = 10_000_000  # characters
MAX_LINE = 100_000_000  # bytes in a line of JSON Lines or CSV
MAX_COLUMNS = 2_000
MAX_DOCUMENT = 1_000_000_000  # bytes, once unpacked, in a format that has to be read whole
MAX_SHEET_CELLS = 20_000_000  # between A1 and a sheet's last row and column, empty or not
MAX_EXPANSION = 500  # times its size that a compressed file may grow...
FREE_EXPANSION = 100_000_000  # ...once it is past this many bytes


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION, packed * MAX_EXPANSION):
        raise InputError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it or save it as CSV or JSON Lines."
        )


def check_document(name: str, size: int) -> None:
    if size > MAX_DOCUMENT:
        raise InputError(
            f"{name} holds more than {MAX_DOCUMENT // 10**6:,} MB, the limit for a file that is read whole. "
            "Save it as CSV or JSON Lines, in UTF-8."
        )
