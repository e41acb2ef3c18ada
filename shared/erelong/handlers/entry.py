"""The handlers of a project that has none of its own, as `erelong.handlers.entry.consumer`."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    """Lambda looks its handler up in the init phase, so each function prepares only itself."""
    if name not in ("producer", "consumer", "failure", "scheduler"):
        raise AttributeError(name)
    module = importlib.import_module(f"erelong.handlers.{name}")
    if hasattr(module, "prepare"):
        module.prepare()
    return module.handler
