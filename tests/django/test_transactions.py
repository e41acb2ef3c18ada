# ruff: noqa: E402 - the framework may not be installed
import contextlib
from datetime import UTC, datetime, timedelta

import pytest

import djangosite
from erelong import EnqueueError, InvalidJob, Job, JobNotFound, enqueue_all

djangosite.start()

from django.db import transaction
from django.test import TestCase

from djangosite.models import NameOfPlace, Place
from erelong.django import enqueue_all_on_commit, enqueue_on_commit

pytestmark = pytest.mark.slow

ran = []


class Note(Job):
    label: str

    def perform(self):
        ran.append(self.label)


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


@contextlib.contextmanager
def rolled_back(using=None):
    with transaction.atomic(using):
        yield
        transaction.set_rollback(True, using)


def test_a_job_waits_for_the_outermost_commit(stack):
    with transaction.atomic():
        with transaction.atomic():
            handle = enqueue_on_commit(NameOfPlace(place=Place.objects.create(name="new")))
        with pytest.raises(JobNotFound):
            handle.status()
    stack.drain()
    assert handle.status().result == "new"


def test_a_rollback_drops_its_own_jobs_and_no_others(stack):
    with rolled_back():
        enqueue_on_commit(Note(label="whole"))
    with transaction.atomic():
        enqueue_all_on_commit(Note(label=label) for label in "ab")
        with rolled_back(), transaction.atomic():
            enqueue_on_commit(Note(label="savepoint"))
        enqueue_on_commit(Note(label="c"))
    stack.drain()
    assert sorted(ran) == ["a", "b", "c"]


def test_each_database_has_its_own_transaction_and_none_means_now(stack):
    with rolled_back("other"):
        enqueue_on_commit(Note(label="other"), using="other")
        enqueue_on_commit(Note(label="default"))
    stack.drain()
    assert ran == ["default"]


@pytest.mark.parametrize(
    ("job", "options"),
    [(Note(label=7), {}), (Note(label=""), {"delay": -1}), (Note(label=""), {"queue": "nowhere"})],
)
def test_a_mistake_raises_inside_the_transaction(stack, job, options):
    with transaction.atomic(), pytest.raises(InvalidJob):
        enqueue_on_commit(job, **options)


def test_arguments_are_those_of_the_call_and_a_delay_counts_from_the_commit(stack):
    at = datetime.now(UTC) + timedelta(seconds=100)
    with transaction.atomic():
        job = Note(label="then")
        delayed, timed = enqueue_on_commit(job, delay=60), enqueue_on_commit(job, at=at)
        job.label = "now"
        stack.travel(40)
    assert delayed.status().available_at == timed.status().available_at == at
    stack.travel(60)
    assert ran == ["then", "then"]


def test_a_refusal_is_raised_after_every_job_and_callback_had_its_turn(stack, faults):
    def commit():
        with transaction.atomic():
            enqueue_on_commit(Note(label="refused"), delay=1)
            transaction.on_commit(faults.heal)
            enqueue_on_commit(Note(label="accepted"))
            with rolled_back():
                enqueue_on_commit(Note(label="dropped"))

    faults.fail("SendMessage", "SendMessageBatch", times=100)
    with pytest.raises(EnqueueError, match="The transaction committed") as raised:
        commit()
    assert (raised.value.rejected, len(raised.value.accepted)) == ([Note(label="refused")], 1)
    enqueue_all(raised.value.rejected)
    stack.travel(5)
    assert ran == ["accepted", "refused"]


def test_djangos_test_case_can_run_the_callbacks(stack):
    with rolled_back(), TestCase.captureOnCommitCallbacks(execute=True):
        enqueue_on_commit(Note(label="captured"))
    stack.drain()
    assert ran == ["captured"]
