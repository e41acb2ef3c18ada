"""How long finished jobs are kept, and that no late message runs one again."""

from datetime import timedelta
from unittest import mock

import boto3
import pytest

import erelong
from erelong.engine.enqueue import submit
from erelong.features import tags
from erelong.features.workflows import flow_keys
from erelong.model.errors import ServiceError
from erelong.testing import local_stack

RUNS = []


class Count(erelong.Job):
    def perform(self):
        RUNS.append(erelong.current_job().id)


@pytest.mark.parametrize("days", [1, 90])
def test_a_finished_job_lasts_as_long_as_the_setting_says(app, days):
    app.configure(f"retention_days = {days}")
    with local_stack() as stack:
        handles = [Count().enqueue(), Count().enqueue(tags=["a"]), Count().enqueue(delay=60)]
        handles[2].cancel()
        stack.travel(timedelta(days=days, hours=-1))
        assert [one.status().state for one in handles] == ["succeeded", "succeeded", "cancelled"]
        assert [row.job_id for row in tags.read("a")[0]] == [handles[1].id]
        stack.travel(timedelta(hours=2))
        assert (stack.ledger.records(), tags.read("a")[0]) == ([], [])


@pytest.mark.parametrize("foreign", [False, True])
@pytest.mark.parametrize("late", [timedelta(days=1, minutes=2), timedelta(days=14)])
def test_a_late_duplicate_does_not_run_again_under_a_short_retention(app, foreign, late):
    app.configure("retention_days = 1")
    RUNS.clear()
    with local_stack() as stack:
        if foreign:
            sqs, url = boto3.client("sqs"), stack.queue_url("default")
            sqs.send_message(QueueUrl=url, MessageBody='{"job": "Count"}')
        else:
            Count().enqueue()
        poller = stack.poller("default")
        batch, _ = poller.receive()
        poller.deliver(batch)
        stack.travel(late)
        poller.deliver(batch)
        stack.drain()
    assert len(RUNS) == 1


def test_a_half_withdrawn_flow_goes_away_under_a_short_retention(app, monkeypatch):
    app.configure("retention_days = 1")
    with local_stack() as stack:
        withdraw = submit.withdraw
        with monkeypatch.context() as patch:  # the producer dies after withdrawing the first link
            patch.setattr(flow_keys, "claim", mock.Mock(side_effect=ServiceError("refused")))
            patch.setattr(
                submit,
                "withdraw",
                lambda all_: withdraw([r for r in all_ if r.record.id[-1] == "0"]),
            )
            with pytest.raises(erelong.EnqueueError):
                erelong.chain(Count(), Count()).enqueue()
        assert len(stack.ledger.records()) == 1
        stack.travel(timedelta(days=3))
        assert stack.ledger.records() == []
