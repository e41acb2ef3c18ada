"""What the scheduler function does each minute."""

from collections.abc import Callable
from functools import partial

from erelong.engine.recovery import sweeper
from erelong.execution import describing, secrets
from erelong.features.schedules import recurring


def tick(*, cron: bool) -> None:
    """One duty's failure does not stop the others. The user's code, which cron needs, goes last."""
    duties: list[Callable[[], None]] = [partial(sweeper.sweep, duty) for duty in sweeper.DUTIES]
    errors = []
    for duty in [*duties, recurring.enqueue_due] if cron else duties:
        with secrets.watching():
            try:
                duty()
            except Exception as error:
                errors.append(describing.fit_to_log(error))
    if errors:
        raise ExceptionGroup("The scheduler could not do all its work", errors)
