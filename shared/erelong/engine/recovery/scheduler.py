"""What the scheduler function does each minute."""

from collections.abc import Callable
from functools import partial

from erelong.engine import extensions
from erelong.engine.recovery import sweeper
from erelong.execution import describing, secrets


def tick() -> None:
    """One duty's failure does not stop the others. Those that need the user's code go last."""
    duties: list[Callable[[], None]] = [partial(sweeper.sweep, duty) for duty in sweeper.duties()]
    errors = []
    for duty in (*duties, *(feature.on_tick for feature in extensions.features)):
        with secrets.watching():
            try:
                duty()
            except Exception as error:
                errors.append(describing.fit_to_log(error))
    if errors:
        raise ExceptionGroup("The scheduler could not do all its work", errors)
