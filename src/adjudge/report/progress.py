"""A progress bar on standard error, for work that lasts long enough to need one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, total: int, enabled: bool = True) -> Iterator[Callable[[], object]]:
    """Yields a function to call after each step."""
    if not enabled or total <= 1:
        yield lambda: None
        return
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    pause = 0.2 if watched else 30  # a log needs only a sign of life
    layout = "{desc} {percentage:3.0f}% {bar} {n:,}/{total:,}, {remaining} left"
    with tqdm(
        desc=title,
        total=total,
        bar_format=layout,
        leave=False,
        delay=pause,
        mininterval=pause,
        smoothing=0.02,
    ) as bar:
        yield bar.update
