from dataclasses import fields

import pytest

from erelong import Job
from erelong.admin import detail, jobs, queries
from erelong.admin.views import Status, Summary, as_json
from erelong.model.states import State
from erelong.util import clock


class Flaky(Job):
    def perform(self):
        raise RuntimeError("no")


@pytest.fixture
def failed_once(stack):
    handle = Flaky().enqueue()
    stack.drain()
    return handle


def test_status_the_listing_and_the_detail_agree(failed_once):
    status = as_json(failed_once.status())
    [listed] = jobs.listing(queries.Filter(State.RETRYING))["jobs"]
    shown = detail.detail(failed_once.id)
    assert list(listed) == [field.name for field in fields(Summary)]
    assert (
        listed == {name: status[name] for name in listed} == {name: shown[name] for name in listed}
    )
    assert listed["error"] == {"type": "RuntimeError", "message": "no"}
    assert listed["enqueued_at"] == jobs.timestamp(queries.find(failed_once.id).enqueued_at)


@pytest.mark.parametrize("state", [State.SCHEDULED, State.QUEUED, State.RETRYING])
def test_a_waiting_job_is_not_available_until_its_last_attempts_lease_ends(failed_once, state):
    record = queries.find(failed_once.id)
    lease = record.available_at + clock.HOUR
    status = Status.of(record.but(state=state, lease_until=lease))
    assert status.available_at == clock.to_datetime(lease)
