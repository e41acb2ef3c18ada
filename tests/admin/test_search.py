import enum
import unicodedata
from datetime import date, timedelta
from typing import Any
from uuid import UUID

import pytest

import erelong
from erelong import InvalidJob, Job, Sensitive, enqueue_all
from erelong.admin import detail, filters, jobs, queries
from erelong.execution import keys
from erelong.features import tags
from erelong.store import ledger
from erelong.util import clock
from terminal import Terminal

ID = UUID("0b7e5c1a-93d2-4f6e-8a41-5d2c7e9f3b10")


class Plan(enum.Enum):
    GOLD = "gold plan"


class Bill(Job, tenant="customer", max_attempts=1):
    customer: Any = None
    fails: bool = False

    def perform(self):
        if self.fails:
            raise ValueError


def found(size=50, **words):
    """The ids on each page."""
    pages, cursor = [], ""
    while cursor is not None:
        page = jobs.listing(filters.parse(words), size, cursor)
        pages.append([job["id"] for job in page["jobs"]])
        cursor = page["cursor"]
    return pages


@pytest.fixture(name="memory")
def _memory(request):
    return request.getfixturevalue("jobs")


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (ID, str(ID)),
        ("Acme Corp", "Acme Corp"),
        (unicodedata.normalize("NFD", "müller"), "müller"),
        ("株式会社サンプルホールディングス", "株式会社サンプルホールディングス"),
        ("=?QWNtZSBDb3Jw?=", "=?QWNtZSBDb3Jw?="),
        (42, "42"),
        (Plan.GOLD, "gold plan"),
        (date(2030, 1, 31), "2030-01-31"),
        (("eu", 7), "eu/7"),
    ],
)
def test_a_tenant_is_shown_and_found_by_its_name(stack, value, name):
    class Typed(Job, tenant=lambda job: value):
        def perform(self): ...

    handle, cli = Typed().enqueue(delay=60), Terminal(stack)
    Bill(customer="other").enqueue(delay=60)
    assert cli.ids("--tenant", name) == [handle.id]
    assert handle.status().tenant == detail.detail(handle.id)["tenant"] == name


def test_a_uuid_is_found_in_capitals_and_a_long_name_in_full_or_as_it_is_shown(memory):
    by_id = Bill(customer=str(ID)).enqueue()
    long, _ = enqueue_all(Bill(customer="é" * 100 + end) for end in "ab")
    assert found(tenant=str(ID).upper()) == [[by_id.id]]
    assert long.status().tenant.startswith("é" * 30)
    assert found(tenant="é" * 100 + "a") == found(tenant=long.status().tenant) == [[long.id]]


@pytest.mark.parametrize("value", ["Acme Corp", "müller", ID])
def test_a_tenant_that_an_earlier_release_stored_as_a_digest_is_shown_and_found(memory, value):
    record = queries.find(Bill(customer=str(value)).enqueue().id)
    ledger.swap(record, record.but(tenant=keys.digest("Bill", value)))
    assert found(tenant=str(value)) == [[record.id]]
    assert detail.detail(record.id)["tenant"] == str(value)


@pytest.mark.parametrize(
    "tenant",
    ["name", "key", "plan", lambda job: f"to {job.name[:6]}", lambda job: (1, job.name[:2])],
)
def test_a_tenant_made_of_a_sensitive_value_is_only_a_digest(memory, tenant):
    class Private(Job, tenant=tenant):
        name: Sensitive[str] = "Müller GmbH"
        key: Sensitive[UUID] = ID
        plan: Sensitive[Plan] = Plan.GOLD

        def perform(self): ...

    handle = Private().enqueue()
    stored = queries.find(handle.id).tenant
    assert (len(stored), stored.isalnum(), handle.status().tenant) == (32, True, stored)


def enqueue_in_turn(count, **options):
    handles = []
    for _ in range(count):
        clock.sleep(1)
        handles.append(Bill().enqueue(tags=["t"], **options))
    return [handle.id for handle in reversed(handles)]


def test_a_tags_jobs_come_newest_first(memory):
    newest_first = enqueue_in_turn(12)
    assert found(4, tag="t") == [newest_first[:4], newest_first[4:8], newest_first[8:]]
    assert [status.id for status in erelong.tagged("t")] == newest_first


def test_the_rows_of_an_earlier_release_take_their_place_in_that_order(memory):
    newest_first = enqueue_in_turn(9)
    ledger.overwrite([tags.Tagged(tag="t", job_id=job_id) for job_id in newest_first[::2]])
    assert len(tags.read("t")[0]) == 9
    assert found(5, tag="t") == [newest_first[:5], newest_first[5:]]


def test_a_tag_too_large_to_read_at_once_lists_each_job_once(memory, monkeypatch):
    monkeypatch.setattr(tags, "SHARD_ROWS", 3)
    job_ids = sorted(enqueue_in_turn(80))
    assert sorted(job_id for page in found(7, tag="t") for job_id in page) == job_ids
    assert sorted(status.id for status in erelong.tagged("t")) == job_ids


def test_a_page_reads_only_so_much_of_a_large_tag_that_has_no_match(memory, monkeypatch):
    monkeypatch.setattr(tags, "SHARD_ROWS", 2)
    enqueue_all(Bill().set(tags=["t"]) for _ in range(300))
    memory.perform_enqueued()
    waiting = [Bill().enqueue(tags=["t"], delay=600).id for _ in range(3)]
    pages = found(25, tag="t", state="scheduled")
    assert len(pages) >= 300 // (5 * 16)  # five parts of 16 rows at most
    assert sorted(job_id for page in pages for job_id in page) == sorted(waiting)


@pytest.mark.parametrize("others", [400, 6000])
def test_a_tag_with_a_state_has_no_empty_pages(memory, others):
    dead = Bill(fails=True).enqueue(tags=["t"])
    done = Bill().enqueue(tags=["t"])
    memory.perform_enqueued(allow_dead=True)
    clock.sleep(1)
    enqueue_all(Bill().set(tags=["t"], delay=600) for _ in range(others))
    assert found(25, tag="t", state="dead") == [[dead.id]]
    assert found(25, tag="t", state="succeeded") == [[done.id]]
    assert found(25, tag="t", state="running") == [[]]


def test_another_searchs_cursor_is_refused(memory):
    enqueue_in_turn(3)
    cursor = jobs.listing(filters.parse({"state": "queued"}), 1)["cursor"]
    with pytest.raises(InvalidJob, match="cursor must be"):
        jobs.listing(filters.parse({"tag": "t"}), 1, cursor)


@pytest.mark.parametrize("tag", [None, "t"])
def test_a_plain_date_stands_for_that_whole_day_in_utc(memory, tag):
    midnight = (erelong.now() + timedelta(days=3)).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    times = [midnight + timedelta(seconds=n) for n in (-1, 0, 86_399, 86_400)]
    ids = [Bill().enqueue(at=at, tags=["t"]).id for at in times]
    day = midnight.date().isoformat()
    assert set(*found(since=day, until=day, tag=tag)) == set(ids[1:3])
    assert set(*found(until=day, tag=tag)) == set(ids[:3])
    with pytest.raises(InvalidJob, match="not a day of the calendar"):
        filters.parse({"since": "2030-02-30"})


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ({"job": "BILL"}, "Bill"),
        ({"job": "bill", "state": "dead"}, "Bill"),
        ({"queue": "DEFAULT", "job": "Bill"}, "default"),
        ({"tenant": "acme corp"}, "Acme Corp"),
        ({"tag": "User:7"}, "user:7"),
        ({"job": "Bill", "state": "dead"}, None),
    ],
)
def test_a_name_in_the_wrong_case_gets_a_hint(stack, words, meant):
    Bill(customer="Acme Corp").enqueue(delay=60, tags=["user:7"])
    hint = meant and f"Did you mean {meant!r}?"
    assert jobs.listing(filters.parse(words))["hint"] == hint
    told = Terminal(stack)("jobs", *(f"--{name}={value}" for name, value in words.items())).stderr
    assert told.strip() == (hint or "")
