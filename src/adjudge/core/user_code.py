"""Loads the Python that a user names on the command line."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from adjudge.core.digest import digest
from adjudge.core.errors import AdjudgeError, InputError


def load_module(name: str) -> ModuleType:
    """A `.py` file or a dotted module name. Either can import its neighbours, as under `python`."""
    is_file = name.endswith(".py")
    path = Path(name).resolve()
    if is_file and not path.is_file():
        raise InputError(f"There is no file {name}.")
    folder = str(path.parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        if not is_file:
            return import_module(name)
        spec = spec_from_file_location(f"{path.stem}_{digest(str(path), 8)}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    except AdjudgeError:
        raise
    except Exception as error:
        raise InputError(f"{name} could not be loaded: {type(error).__name__}: {error}") from error
    return module
