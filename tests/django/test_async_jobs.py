# ruff: noqa: E402 - the framework may not be installed
"""An async job's ORM calls. These also fail if asgiref changes how it chooses a thread."""

import asyncio
import contextlib

import pytest

import djangosite
from erelong import Job

djangosite.start()

from asgiref.sync import async_to_sync, sync_to_async
from django.db import transaction

from djangosite.models import Place

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _tidy():
    yield
    Place.objects.filter(name="async").delete()


async def create():
    await Place.objects.acreate(name="async")


class Writes(Job, max_attempts=1, timeout=2):
    ending: str

    def around_perform(self):
        with transaction.atomic():
            yield

    async def perform(self):
        await asyncio.gather(create(), create())
        await sync_to_async(async_to_sync(create))()
        if self.ending == "raises":
            raise ValueError
        if self.ending == "hangs":
            await asyncio.sleep(60)


class WritesAlone(Writes, isolated=True): ...


@pytest.mark.parametrize("job", [Writes, WritesAlone])
@pytest.mark.parametrize(
    ("ending", "errors", "rows"),
    [("returns", [], 3), ("raises", ["ValueError"], 0), ("hangs", ["JobTimeout"], 0)],
)
def test_a_transaction_in_a_hook_covers_them(stack, job, ending, errors, rows):
    handle = job(ending=ending).enqueue()
    stack.drain()
    assert [error.type for error in handle.status().errors] == errors
    assert Place.objects.filter(name="async").count() == rows


@pytest.mark.parametrize(("ending", "rows"), [("returns", 3), ("raises", 0)])
@pytest.mark.parametrize("from_async_view", [False, True])
def test_it_does_under_perform_now_too(ending, rows, from_async_view):
    perform = Writes(ending=ending).perform_now
    with contextlib.suppress(ValueError):
        (async_to_sync(sync_to_async(perform)) if from_async_view else perform)()
    assert Place.objects.filter(name="async").count() == rows
