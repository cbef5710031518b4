"""Every `python` and `sh` block in the docs runs, page by page, in a folder that `adjudge init` made."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import adjudge

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# A gate may fail and a run may be incomplete, but bad usage (2) or a crash is a fault in the docs.
SHELL = 'set -e\nadjudge() { "$PYTHON" -m adjudge "$@" || { s=$?; [ $s = 1 ] || [ $s = 3 ]; }; }\n'


def run(*command):
    ended = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHON": sys.executable}
    )
    assert ended.returncode == 0, f"{command[-1]}\n{ended.stdout}\n{ended.stderr}"


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("^```(sh|python)$", page.read_text("utf-8"), re.M)],
    ids=lambda p: p.name,
)
def test_the_examples_run(page, fake):
    adjudge.init()
    script = ""  # neighbouring Python blocks share their names, as in a notebook
    for language, info, code in [*BLOCK.findall(page.read_text("utf-8")), ("sh", "", "")]:
        if title := re.search(r'title="([^"]+)"', info):
            Path(title[1]).parent.mkdir(exist_ok=True, parents=True)
            Path(title[1]).write_text(code, "utf-8")
        elif language == "python":
            script += code
        elif language == "sh":
            if script:
                run(sys.executable, "-c", script)
            script = ""
            run("sh", "-c", SHELL + code)


@pytest.mark.parametrize("notebook", sorted((ROOT / "examples").glob("*.ipynb")), ids=lambda path: path.name)
def test_the_notebook_runs(notebook):
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    run(
        sys.executable,
        "-c",
        "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"),
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", page.read_text("utf-8"))):
        assert (page.parent / target).exists(), target
