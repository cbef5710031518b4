"""Finds a model's files: in a folder, in the Hugging Face cache, or else by downloading them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from adjudge.core.errors import JudgeError

_COMMON = ("config.json", "tokenizer.json")
ONNX = ("onnx/model.onnx", "model.onnx")
SAFETENSORS = ("model.safetensors",)


class Source(NamedTuple):
    name: str  # a repository of the hub, or a folder
    weights: tuple[str, ...]  # the first of these files that exists is used
    revision: str | None = None


class Files(NamedTuple):
    config: Path
    tokenizer: Path
    weights: Path


def fetch(source: Source) -> Files:
    """Touches the network only if a file is missing."""
    folder = Path(source.name).expanduser()
    if folder.is_dir():
        return _files_in(folder, source)
    if folder.is_absolute() or source.name.startswith("."):
        raise JudgeError(f"There is no folder {source.name} to load a model from.")
    try:
        return _cached(source) or _download(source)
    except JudgeError:
        raise
    except Exception as error:  # the hub's client raises its own errors, httpx's and the system's
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise JudgeError(
            f"Could not download the model {source.name}: {cause}\n"
            "Check the name, the free disk space and the connection to huggingface.co (HF_ENDPOINT names a "
            "mirror). On a machine with no network, copy the Hugging Face cache (~/.cache/huggingface) "
            "from one where adjudge has run."
        ) from error


def fingerprint(source: Source) -> str:
    """Changes with the model, as far as that can be told without reading it."""
    folder = Path(source.name).expanduser()
    weights = [file.stat() for name in source.weights if (file := folder / name).is_file()]
    return f"{weights[0].st_size}-{weights[0].st_mtime_ns}" if weights else source.revision or ""


@contextmanager
def loading(source: Source) -> Iterator[None]:
    """Damaged files raise whatever onnxruntime, tokenizers or safetensors choose to."""
    try:
        yield
    except JudgeError:
        raise
    except Exception as error:
        raise JudgeError(
            f"Could not load the model {source.name}: {error}\n"
            "If its files are damaged, delete them (downloads are in ~/.cache/huggingface) and run again."
        ) from error


def _files_in(folder: Path, source: Source) -> Files:
    present = [name for name in (*_COMMON, *source.weights) if (folder / name).is_file()]
    return Files(*(folder / name for name in _needed(source, present)))


def _needed(source: Source, present: list[str]) -> list[str]:
    choices = [*((name,) for name in _COMMON), source.weights]
    found = [next((name for name in names if name in present), None) for names in choices]
    if None in found:
        raise JudgeError(f"The model {source.name} has no {' or '.join(choices[found.index(None)])}.")
    return [name for name in found if name]


def _cached(source: Source) -> Files | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(source.name, _COMMON[0], revision=source.revision)
    try:
        return _files_in(Path(config).parent, source) if isinstance(config, str) else None
    except JudgeError:  # an earlier download was interrupted
        return None


def _download(source: Source) -> Files:
    from huggingface_hub import hf_hub_download, list_repo_files

    names = _needed(source, list_repo_files(source.name, revision=source.revision))
    plans = [hf_hub_download(source.name, name, revision=source.revision, dry_run=True) for name in names]
    size = sum(plan.file_size or 0 for plan in plans if plan.will_download)
    print(f"Downloading the model {source.name} ({size / 1e6:,.0f} MB). This happens once.", file=sys.stderr)
    return Files(*(Path(hf_hub_download(source.name, name, revision=source.revision)) for name in names))
