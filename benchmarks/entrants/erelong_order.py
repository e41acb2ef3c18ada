"""Ordered and debounced jobs, each from the first enqueue to the last job's end."""

from concurrent.futures import ThreadPoolExecutor

import erelong
from benchmarks.entrants import work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.erelong_meter import assert_each_ran_once, drain, measured, reading
from erelong.execution.ordering import Debounce, InOrder


class Ordered(Work, order=InOrder(key="key")):
    key: int


class Debounced(Work, debounce=Debounce(2, key="ms", max_wait=600)): ...


def run(case: str, *counts: int) -> dict[str, float]:
    return reading(globals()[case], *counts)


def listed(count: int, keys: int) -> None:
    with measured():
        erelong.enqueue_all([Ordered(number=n, key=n % keys) for n in range(count)])
        drain()
    _check_order(count, keys)


def one_by_one(count: int, keys: int) -> None:
    """Each key's jobs are enqueued in turn, and up to ten keys at once."""

    def enqueue(key: int) -> None:
        for number in range(key, count, keys):
            Ordered(number=number, key=key).enqueue()

    with measured():
        with ThreadPoolExecutor(10) as pool:
            list(pool.map(enqueue, range(keys)))
        drain()
    _check_order(count, keys)


def burst(count: int) -> None:
    with measured():
        handles = {Debounced(number=number).enqueue() for number in range(count)}
        drain()
    assert (len(handles), work.done) == (1, [count - 1]), work.done


def _check_order(count: int, keys: int) -> None:
    assert_each_ran_once(count)
    by_key = sorted(work.done, key=lambda number: number % keys)
    assert by_key == sorted(range(count), key=lambda number: number % keys), "out of order"
