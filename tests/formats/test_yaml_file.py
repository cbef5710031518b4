import pytest

from adjudge.core.errors import InputError
from adjudge.core.yaml_file import load_yaml


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "a.yaml").write_text(text, encoding=encoding)
        return load_yaml(tmp_path / "a.yaml")

    return load


def test_words_dates_and_padded_numbers_stay_text(load):
    texts = ["yes", "no", "on", "Off", "2026-01-31", "12:30", "007", "1_000", ".nan", "0x1F", "12e34", "<<"]
    assert load(f"[{', '.join(texts)}]") == texts
    assert load("[true, false, null, 3, -0.5, .5, 1e-3]") == [True, False, None, 3, -0.5, 0.5, 0.001]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_read(load, encoding):
    assert load("name: Größe", encoding) == {"name": "Größe"}


def test_aliases_and_merges_work(load):
    assert load("a: &a {x: 1, y: 2}\nb: &b {<<: *a, y: 3}\nc: {<<: *b}")["c"] == {"x": 1, "y": 3}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(200))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "aliases expand"),
        (CHAIN, "nested more than"),
        ("[" * 100_000, "nest"),
        ("&a [*a]", "its own anchor"),
        ("a: 1\nb: 2\na: 3", "line 3.*'a' appears twice"),
        ("a: 1\nb: c: d", "line 2.*quotes"),
        ("a:\n\tb: 1", "line 2.*tabs"),
        ("a: !!python/name:os.getcwd", "line 1.*tag"),
        ("a: !!int x", "tag"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.yaml"):
        load_yaml(tmp_path / "nothing.yaml")
