"""LLM-as-a-judge evaluation that a team can trust with a release."""

import lazy_loader

# The public names stand in __init__.pyi. Each loads on first use, so that the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
