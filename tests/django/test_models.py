# ruff: noqa: E402 - the framework may not be installed
import json
import threading
from datetime import UTC, date, datetime

import pytest

import djangosite
import erelong
from erelong import InvalidJob, Job, Limit, enqueue_all

djangosite.start()

from asgiref.sync import sync_to_async
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.db.migrations.state import ProjectState
from django.db.models import Model
from django.test import override_settings
from django.utils.functional import SimpleLazyObject

from djangosite import models
from djangosite.models import Cafe, Landmark, Named, NameOfPlace, Place

pytestmark = pytest.mark.slow

got = []


class Takes(Job, max_attempts=1):
    row: Named

    def perform(self):
        got.append(self.row)


@pytest.fixture(autouse=True)
def _clear():
    got.clear()


@pytest.fixture
def opened():
    """The connections that are made from now on."""
    made = []

    def note(connection, **_):
        made.append(connection)

    connection_created.connect(note)
    yield made
    connection_created.disconnect(note)


def still_open(opened):
    assert opened
    return [one for one in opened if one.connection is not None and not one.closed_in_transaction]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Place.objects.create(),
        lambda: Cafe.objects.create(),
        lambda: Landmark.objects.create(),
        lambda: models.ByUuid.objects.create(),
        lambda: models.ByText.objects.create(id="a/b c%2Fé@example.com"),
        lambda: models.ByText.objects.create(id="ends@other"),
        lambda: models.ByText.objects.create(id=""),
        lambda: models.ByMoment.objects.create(id=datetime(2030, 1, 2, 3, 4, 5, 6, UTC)),
        lambda: models.ByBytes.objects.create(id=b"\xff\x00"),
        lambda: models.ByPair.objects.create(place=Place.objects.create(), day="2030-01-02"),
        lambda: Place.objects.using("other").create(),
    ],
)
def test_an_instance_arrives_fresh_as_its_own_class(stack, make):
    row = make()
    Takes(row=row).enqueue()
    row.name = "changed since"
    row.save()
    stack.drain()
    [arrived] = got
    assert (type(arrived), arrived.name) == (type(row), "changed since")
    assert arrived._state.db == row._state.db


def test_a_job_class_in_models_py_takes_a_model_defined_below_it(stack):
    handle = NameOfPlace(place=Cafe.objects.create(name="Flore")).enqueue()
    stack.drain()
    assert handle.status().result == "Flore"


def test_a_lazy_object_and_a_row_that_its_manager_hides_both_arrive(stack):
    hidden = Place.objects.create(name="hidden")
    Takes(row=SimpleLazyObject(lambda: hidden)).enqueue()
    stack.drain()
    assert got == [hidden]


def test_rows_are_not_loaded_from_a_replica(stack):
    class Lagging:
        def db_for_read(self, model, **_):
            return "other"

    with override_settings(DATABASE_ROUTERS=[Lagging()]):
        row = models.ByUuid.objects.create()
        Takes(row=row).enqueue()
        stack.drain()
    assert got == [row]


def test_a_composite_key_is_a_path_and_its_older_form_is_still_read():
    row = models.ByPair.objects.create(
        place=Place.objects.get_or_create(id=7)[0], day=date(2030, 1, 2)
    )
    assert erelong.to_gid(row) == "gid://djangosite/ByPair/7/2030-01-02"
    assert erelong.locate("gid://djangosite/ByPair/%5B%227%22%2C%20%222030-01-02%22%5D") == row


def test_a_deleted_row_fails_with_record_not_found(stack):
    row = Place.objects.create()
    handle = Takes(row=row).enqueue()
    row.delete()
    stack.drain()
    assert [error.type for error in handle.status().errors] == ["RecordNotFound"]


@pytest.mark.parametrize(
    "path", ["Place/x", "Place/" + "9" * 30, "ByUuid/1", "ByPair/1", "ByPair/[1]", "ByBytes/a"]
)
def test_a_key_that_no_row_can_have_is_not_found(path):
    with pytest.raises(erelong.RecordNotFound):
        erelong.locate(f"gid://djangosite/{path}")


def test_unsaved_wrong_and_historical_instances_are_refused(stack):
    with pytest.raises(InvalidJob, match=r"Takes\.row: .*Save it first"):
        Takes(row=models.ByUuid()).enqueue()
    with pytest.raises(InvalidJob, match="expected Place, got ByUuid"):
        NameOfPlace(place=models.ByUuid.objects.create()).enqueue()
    historical = ProjectState.from_apps(Place._meta.apps).apps.get_model("djangosite", "Place")
    assert issubclass(historical, Model)
    with pytest.raises(InvalidJob, match="migration's model"):
        erelong.to_gid(historical.objects.create())


def test_connections_are_closed_after_attempts_limit_keys_and_failed_hooks(stack, opened):
    class Dies(Job, max_attempts=2, backoff=1, concurrency=Limit(5, key=lambda j: j.place.name)):
        place: Place

        def perform(self):
            raise RuntimeError

        def failed(self, failure):
            got.append(Place.objects.filter(pk=self.place.pk).count())

    enqueue_all([Dies(place=Place.objects.create()) for _ in range(3)])
    connection.close()
    opened.clear()
    stack.travel(60)
    assert (got, still_open(opened)) == ([1, 1, 1], [])


def test_the_producer_closes_what_it_opened_to_check_a_request(stack, opened):
    data = {"row": erelong.to_gid(Place.objects.create())}
    connection.close()
    opened.clear()
    reply = stack.request("POST", "/jobs", body=json.dumps({"job": "Takes", "data": data}))
    assert (reply.status, still_open(opened)) == (202, [])


def test_async_jobs_use_the_orm_side_by_side_and_leave_nothing_open(stack, opened):
    together = threading.Barrier(3, timeout=20)

    class Counts(Job, max_attempts=2):
        async def perform(self):
            await Place.objects.acount()
            await sync_to_async(together.wait)()

    handles = enqueue_all([Counts() for _ in range(3)])
    stack.drain()
    assert [handle.status().state for handle in handles] == ["succeeded"] * 3
    assert (len(opened), still_open(opened)) == (3, [])


def test_a_transaction_that_a_job_left_open_does_not_reach_the_next(stack):
    class Leaks(Job):
        def perform(self):
            got.append(connection.in_atomic_block)
            transaction.atomic().__enter__()
            Place.objects.create(name="leaked")

    for _ in range(3):
        Leaks().enqueue()
        stack.drain()
    assert (got, Place.objects.filter(name="leaked").count()) == ([False] * 3, 0)


def test_the_callers_own_transaction_is_left_alone(stack):
    class Keyed(Job, concurrency=Limit(1, key=lambda job: Place.objects.count())):
        def perform(self):
            pass

    with transaction.atomic():
        Keyed().perform_now()
        Keyed().enqueue()
        stack.drain()
        row = Place.objects.create()
    assert Place.objects.filter(pk=row.pk).exists()
