"""The system under test, which fills in the answers."""

from adjudge.engine.targets.filling import fill_in

__all__ = ["fill_in"]
