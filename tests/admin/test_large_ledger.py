"""What the operator's views cost, counted in reads, does not grow with the ledger."""

import bisect
import random
from collections import Counter, defaultdict

import pytest

from erelong.admin import bulk, causes, jobs
from erelong.admin.queries import Filter
from erelong.engine.actions import Action
from erelong.engine.enqueue import drafts
from erelong.memory.stack import MemoryStack
from erelong.memory.table import MemoryTable
from erelong.model import transitions
from erelong.model.document import Entry, next_version
from erelong.model.failure import failure
from erelong.model.states import State
from erelong.store import backend
from erelong.util import clock

START = 1_700_000_000 * clock.SECOND


class CountedTable(MemoryTable):
    """With its index sorted once, as DynamoDB's is, so that a read costs what it returns."""

    def __init__(self, rows):
        super().__init__()
        self.put_many(rows)
        self.reads = []  # appending is safe from many threads
        self._index = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.position):
            self._index[row.shard].append(Entry(row.key, row.position, row.summary))

    def get(self, key):
        self.reads.append(("records", 1))
        return super().get(key)

    def shard(self, shard, low, high, limit, reverse):
        listed = self._index[shard]
        first = bisect.bisect_left(listed, low, key=lambda entry: entry.position)
        end = bisect.bisect_right(listed, high, key=lambda entry: entry.position)
        found = (
            listed[max(first, end - limit) : end][::-1] if reverse else listed[first:end][:limit]
        )
        self.reads += [("queries", 1), ("entries", len(found))]
        return found

    def cost(self):
        spent = Counter()
        while self.reads:
            name, count = self.reads.pop()
            spent[name] += count
        return spent


def dead_rows(count):
    """Job n died n // 3 seconds after START. One in 1,000 is a Rare one."""
    base = drafts.compose("Common", b"{}", {}).record
    base = transitions.buried(base, failure("ValueError", "no"), START).but(reported=True)
    for n in range(count):
        job, at = "Common" if n % 1000 else "Rare", START + n // 3 * clock.SECOND
        yield next_version(None, base.but(id=f"{n:07}", job=job, finished_at=at))[1]


@pytest.fixture(scope="module", params=[30_000, pytest.param(300_000, marks=pytest.mark.slow)])
def filled(request):
    return CountedTable(list(dead_rows(request.param)))


@pytest.fixture
def table(filled):
    filled.cost()
    with backend.using(MemoryStack("large").backend._replace(table=filled)):
        yield filled


def walk(wanted, size):
    cursor = ""
    while cursor is not None:
        page = jobs.listing(wanted, size, cursor)
        yield [int(job["id"]) for job in page["jobs"]]
        cursor = page["cursor"]


def test_every_page_costs_the_same_however_deep_it_is(table):
    for until in (Filter().until, START + 100 * clock.SECOND):
        assert len(jobs.listing(Filter(State.DEAD, until=until))["jobs"]) == 50
        cost = table.cost()
        assert (cost["queries"], cost["records"]) == (64, 50)
        assert cost["entries"] < 300


def test_pages_of_any_size_hold_each_job_once_and_in_order(table):
    sizes = random.Random(6)
    for _ in range(5):
        first = sizes.randrange(9000)
        window = {
            "since": START + first * clock.SECOND,
            "until": START + (first + 99) * clock.SECOND,
        }
        pages = walk(Filter(State.DEAD, **window), sizes.choice([7, 50, 299, 300, 500]))
        assert [n for page in pages for n in page] == list(range(3 * first, 3 * first + 300))[::-1]


def test_a_search_for_something_rare_is_bounded_and_finds_it_all(table):
    found = []
    for page in walk(Filter(State.DEAD, job="Rare"), 50):
        found += page
        cost = table.cost()
        assert cost["entries"] < 11_000
        assert cost["records"] == len(page)
    assert found == list(range(0, len(table.rows), 1000))[::-1]


def test_causes_are_counted_from_the_index_and_say_when_they_are_capped(table):
    found = causes.dead_causes()
    assert [(one["job"], one["count"]) for one in found["causes"]] == [
        ("Common", 19_980),
        ("Rare", 20),
    ]
    assert (found["capped"], found["examined"]) == (True, 20_000)
    cost = table.cost()
    assert cost["records"] == 2
    assert cost["entries"] < 30_000
    early = causes.dead_causes(Filter(until=START + 999 * clock.SECOND))
    assert (early["capped"], early["examined"]) == (False, 3000)


def test_a_count_says_when_it_is_capped(table):
    assert jobs.count(State.DEAD) == {"count": 1000, "capped": True}
    assert jobs.count(State.RUNNING) == {"count": 0, "capped": False}


def test_a_bulk_action_reads_only_the_records_that_match(table):
    done = bulk.apply(Action.REDRIVE, wanted=Filter(job="Rare"), dry_run=True)["done"]
    assert len(done) == len(table.rows) // 1000
    assert table.cost()["records"] == len(done) + 1  # and whether their queue is paused
