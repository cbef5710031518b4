"""Where a page's links lead: to the app's addresses, or to the parts of one file."""

from collections.abc import Container, Mapping
from urllib.parse import quote, urlencode


class Links:
    """The app's. A filter that is None or empty is left out."""

    live = True

    def __init__(self, run: str = "") -> None:
        self._base = f"/runs/{quote(run, safe='')}"

    def run(self, run: str) -> str:
        return Links(run).page("overview")

    def page(self, name: str, /, **filters: object) -> str:
        return self._base + ("" if name == "overview" else f"/{name}") + _query(filters)

    def case(self, position: int, /, **filters: object) -> str | None:
        return self.page(f"cases/{position + 1}", **filters)


class FileLinks(Links):
    """The report's, which may hold only some of the cases."""

    live = False

    def __init__(self, included: Container[int]) -> None:
        self._included = included

    def page(self, name: str, /, **filters: object) -> str:
        return f"#{name}{_query(filters) if name == 'cases' else ''}"

    def case(self, position: int, /, **filters: object) -> str | None:
        return f"#case-{position + 1}" if position in self._included else None


def _query(filters: Mapping[str, object]) -> str:
    given = {key: value for key, value in filters.items() if value not in (None, "")}
    return f"?{urlencode(given, errors='replace')}" if given else ""
