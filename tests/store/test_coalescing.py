"""One host's jobs share their writes to a document that they all change."""

import threading
import time

import pytest

from erelong import ServiceError
from erelong.features.workflows.tallies import Standing, Tally
from erelong.memory.stack import MemoryStack
from erelong.store import backend, coalescing
from erelong.util import threads

EMPTY = Tally(batch="b", level=1, number=0)


def count(number):
    def edit(node):
        return (node or EMPTY).counting(1 << number, Standing(True, False, True))

    return coalescing.change(Tally, EMPTY.key(), edit)


@pytest.fixture
def crowd():
    """Runs ten jobs, of which nine arrive during the first one's write."""
    stack, coalescer, writing, puts = (
        MemoryStack("test"),
        coalescing.Coalescer(),
        threading.Event(),
        [],
    )
    put = stack.table.put

    def run(second_write=put):
        def slow_put(row, expected):
            puts.append(row)
            writing.set()
            while len(puts) == 1 and len(coalescer._gathering.get(EMPTY.key(), ())) < 9:
                time.sleep(0.001)
            (second_write if len(puts) == 2 else put)(row, expected)

        stack.table.put = slow_put
        tasks = [threads.spawn(lambda: count(0))]
        writing.wait()
        tasks += [threads.spawn(lambda n=n: count(n)) for n in range(1, 10)]
        for task in tasks:
            task.wait()
        return tasks, puts

    with backend.using(stack.backend), coalescer.active():
        yield run
    assert not coalescer._latest


def test_edits_that_gather_during_a_write_share_the_next(crowd):
    tasks, puts = crowd()

    assert [task.result().ended.bit_count() for task in tasks] == [1] + [10] * 9
    assert len(puts) == 2


def test_a_shared_write_that_fails_tells_every_job_and_blocks_no_later_one(crowd):
    def refuse(row, expected):
        raise ServiceError("refused")

    tasks, _ = crowd(refuse)

    for task in tasks[1:]:
        with pytest.raises(ServiceError):
            task.result()
    assert count(1).ended == 0b11
