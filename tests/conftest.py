import os
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

from erelong.execution import events, registry
from erelong.testing import local_stack
from faults import Faults
from fleet import running_fleet

os.environ.update(
    AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing", AWS_EC2_METADATA_DISABLED="true"
)
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "ERELONG_STACK", "ERELONG_ADAPTER"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

EXAMPLE_TESTS = Path(__file__).parent / "example"
_specs_by_file = defaultdict(dict)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Keep each test module's job classes to itself, so that their names cannot clash."""
    report = yield
    if isinstance(collector, pytest.Module):
        for name, spec in list(registry._specs.items()):
            if spec.cls.__module__.rpartition(".")[2] == collector.path.stem:
                _specs_by_file[collector.path][name] = registry._specs.pop(name)
            elif spec.cls.__module__.startswith("jobs."):
                _specs_by_file[EXAMPLE_TESTS][name] = registry._specs.pop(name)
    return report


@pytest.fixture(autouse=True)
def _own_jobs_and_listeners(request):
    before = dict(registry._specs)
    listeners = {event: list(found) for event, found in events._listeners.items()}
    registry._specs.update(_specs_by_file[request.path] | _specs_by_file[request.path.parent])
    yield
    for name, spec in list(registry._specs.items()):
        if name not in before and not spec.built_in:
            del registry._specs[name]
    registry._specs.update(before)
    events._listeners.update(listeners)


@pytest.fixture
def stack():
    with local_stack() as running:
        yield running


@pytest.fixture
def faults(stack):
    return Faults(stack)


@pytest.fixture
def fleet():
    with running_fleet() as running:
        yield running
