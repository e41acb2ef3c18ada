"""The one-minute tick: digests, the sweeper and recurring jobs."""

from typing import Any

from erelong.engine.recovery import scheduler
from erelong.handlers.invocation import Event


def handler(event: Event, context: Any) -> None:
    scheduler.tick()
