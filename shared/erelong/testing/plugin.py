"""The pytest plugin, which installing Erelong loads."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from erelong import ErelongError, testing

if TYPE_CHECKING:
    from erelong.local.stack import LocalStack


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Tests import the project's source, which is what gets deployed, and not an installed copy."""
    from erelong.project import app, environment, live

    with contextlib.suppress(ErelongError):  # the local stack reports it, and other tests go on
        if (project := app.find(early_config.rootpath)).configured:
            live.add_to_path(project)
        # Only with a stage for this machine, since the main variables may name production.
        if app.LOCAL_STAGE in project.stages:
            variables = environment.on_this_machine(project.locally(), local=True)
            variables.pop("DJANGO_SETTINGS_MODULE", None)  # tests often have settings of their own
            os.environ.update(variables)


@pytest.fixture
def jobs() -> Iterator[testing.Jobs]:
    """Keeps enqueued jobs in memory, to assert on and to perform. It needs no moto and no AWS."""
    with testing.capture_jobs() as captured:
        yield captured


@pytest.fixture
def local_stack() -> Iterator["LocalStack"]:
    """The template's stack on moto, with the clock stopped."""
    with testing.local_stack() as stack:
        yield stack
