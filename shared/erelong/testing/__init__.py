"""Helpers for testing jobs. `capture_jobs` needs nothing more; `local_stack` needs moto."""

from typing import TYPE_CHECKING, Any

from erelong.testing.crashes import crash_at_every_step
from erelong.testing.jobs import Jobs, capture_jobs
from erelong.testing.matching import CapturedJob

if TYPE_CHECKING:
    from erelong.local.stack import LocalStack, local_stack

__all__ = [
    "CapturedJob",
    "Jobs",
    "LocalStack",
    "capture_jobs",
    "crash_at_every_step",
    "local_stack",
]


def __getattr__(name: str) -> Any:
    if name not in ("LocalStack", "local_stack"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from erelong.local import stack
    except ModuleNotFoundError as error:
        hint = "Install Erelong with its [local] or [dev] extra."
        raise ModuleNotFoundError(f"The local stack needs {error.name}. {hint}") from error
    return getattr(stack, name)
