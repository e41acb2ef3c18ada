"""Stopping code whose time is up, however it spends that time."""

import asyncio
import contextlib
import http.client
import io
import logging
import math
import queue
import socket
import ssl
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from erelong import JobTimeout
from erelong.execution import awaiting, interrupts, timeouts
from erelong.util.main_thread import MainThread

SHORT = 0.05


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(timeouts, "GRACE", 20)


def run(work, *, on_main=False, seconds=SHORT):
    called = partial(awaiting.call, work)
    if not on_main:
        return timeouts.run(called, seconds)
    main = MainThread()
    return main.lend(lambda: timeouts.run(called, seconds, main.reserve(alone=True)))


def stopped(work, **options):
    call = run(work, **options)
    assert not call.running
    with pytest.raises(JobTimeout) as raised:
        call.result()
    return str(raised.value)


def naps():
    while True:
        time.sleep(0.005)


def spins():
    while True:
        pass


def catches_exceptions():
    while True:
        with contextlib.suppress(Exception):
            naps()


def swallows_twice():
    for _ in range(2):
        with contextlib.suppress(BaseException):
            naps()
    naps()


def swallows_and_returns():
    with contextlib.suppress(BaseException):
        naps()
    return "half done"


def raises_another():
    try:
        naps()
    except BaseException:
        raise ValueError from None


async def awaits():
    await asyncio.sleep(60)


async def swallows_the_cancel():
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.sleep(60)
    await asyncio.sleep(60)


async def blocks_the_loop():
    naps()


async def blocks_it_in_a_task():
    async with asyncio.TaskGroup() as group:
        group.create_task(blocks_the_loop())


PLAIN = [naps, spins, catches_exceptions, swallows_twice, swallows_and_returns, raises_another]
ASYNC = [awaits, swallows_the_cancel, blocks_the_loop, blocks_it_in_a_task]


@pytest.mark.parametrize("on_main", [False, True])
@pytest.mark.parametrize("work", PLAIN + ASYNC)
def test_it_is_stopped_and_the_error_says_where(work, on_main):
    assert f" {work.__name__} (" in stopped(work, on_main=on_main, seconds=0.2)
    assert run(lambda: asyncio.sleep(0, "next"), on_main=on_main, seconds=20).result() == "next"


def test_the_main_thread_is_woken_from_a_blocking_call():
    async def sleeps():
        time.sleep(60)

    ours, theirs = socket.socketpair()
    with ours, theirs:
        for work in (partial(time.sleep, 60), partial(ours.recv, 1), sleeps):
            stopped(work, on_main=True)


def test_another_thread_stops_as_soon_as_its_blocking_call_returns(monkeypatch):
    monkeypatch.setattr(timeouts, "GRACE", 0.1)
    inbox, done = queue.SimpleQueue(), []
    call = run(lambda: (inbox.get(), done.append("late")))
    assert call.running
    inbox.put(None)
    assert (call.stop(20), done) == (True, [])


def reads_a_socket(address):
    with socket.create_connection(address) as connection:
        connection.recv(1)


def awaits_a_response(address):
    with contextlib.closing(http.client.HTTPConnection(*address)) as connection:
        connection.request("GET", "/")
        connection.getresponse()


def awaits_a_handshake(address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with socket.create_connection(address) as connection:
        context.wrap_socket(connection, server_hostname="localhost")


SLEEPER = [sys.executable, "-c", "import time; time.sleep(60)"]
WAITS = {
    "event": lambda _: threading.Event().wait(),
    "queue": lambda _: queue.Queue().get(timeout=60),
    "program": lambda _: subprocess.run(SLEEPER),
    "output": lambda _: subprocess.check_output(SLEEPER),
    "loop": lambda _: asyncio.run(asyncio.sleep(60)),
    "socket": reads_a_socket,
    "http": awaits_a_response,
    "tls": awaits_a_handshake,
}


@pytest.mark.parametrize("wait", WAITS)
def test_another_thread_is_freed_from_the_usual_waits(wait):
    done = []

    def work():
        try:
            WAITS[wait](silent.getsockname())
            done.append("went on")
        finally:
            done.append("finally")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        stopped(work, seconds=0.3)
    assert done == ["finally"]


def test_others_who_wait_for_the_same_event_go_on_waiting():
    event, woken = threading.Event(), []
    other = threading.Thread(target=lambda: woken.append(event.wait()))
    other.start()
    stopped(lambda: event.wait())
    assert woken == []
    event.set()
    other.join()
    assert woken == [True]


def test_slow_cleaning_up_is_not_cut_short():
    done = []

    def plain():
        try:
            naps()
        finally:
            for _ in range(80):
                time.sleep(0.01)
            done.append("plain")

    async def awaited():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.3)
            await asyncio.to_thread(time.sleep, 0.5)
            done.append("async")

    stopped(plain)
    stopped(awaited)
    assert done == ["plain", "async"]


@pytest.mark.parametrize("on_main", [False, True])
@pytest.mark.parametrize("way", ["shield", "task", "thread"])
def test_what_a_coroutine_started_has_ended_when_it_counts_as_stopped(way, on_main):
    ended = []

    async def inner():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.05)
            ended.append(way)

    def on_a_thread():
        try:
            naps()
        finally:
            time.sleep(0.05)
            ended.append(way)

    async def work():
        if way == "task":
            await asyncio.wait([asyncio.create_task(inner())])
        await (asyncio.shield(inner()) if way == "shield" else asyncio.to_thread(on_a_thread))

    stopped(work, on_main=on_main, seconds=0.3)
    assert ended == [way]


def test_an_interrupt_waits_for_a_shielded_write():
    done = []

    def work():
        with interrupts.shielded():
            for _ in range(70):
                time.sleep(0.01)
            done.append("write")
        done.append("more")

    stopped(work)
    assert done == ["write"]


def test_an_interrupt_leaves_no_lock_of_logging_held():
    log, handler = logging.Logger("busy"), logging.StreamHandler(io.StringIO())
    log.addHandler(handler)

    def chatters():
        while True:
            log.error("line")

    for _ in range(30):
        stopped(chatters, seconds=0.002)
        assert handler.lock.acquire(timeout=5)
        handler.lock.release()


@pytest.mark.parametrize("on_main", [False, True])
def test_an_interrupt_never_reaches_the_next_call_on_its_thread(on_main):
    for step in range(150):
        run(partial(time.sleep, 0.002), on_main=on_main, seconds=step * 0.00002)
        assert run(lambda: sum(range(999)), on_main=on_main, seconds=20).result() == 498_501


def test_with_no_limit_it_stays_on_this_thread():
    assert timeouts.run(threading.get_ident, math.inf).result() == threading.get_ident()
