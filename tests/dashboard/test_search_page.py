"""What a search and a waiting job say in the browser."""

import pytest

from browsers import expect
from erelong import Job
from erelong.admin import queues

pytestmark = pytest.mark.slow


class Bill(Job, tenant="customer"):
    customer: str

    def perform(self): ...


def test_a_tenant_is_found_by_name_and_its_job_says_that_its_queue_is_paused(page):
    queues.pause("default")
    Bill(customer="Müller GmbH").enqueue(delay=600)
    page.goto("/#/jobs?tenant=müller gmbh")
    hint = "No scheduled job matches. Did you mean 'Müller GmbH'?"
    expect(page.locator(".empty")).to_have_text(hint)
    page.goto("/#/jobs?tenant=Müller GmbH")
    expect(page.locator("tbody tr")).to_contain_text("its queue is paused")
    page.get_by_role("link", name="Bill").click()
    expect(page.locator("main")).to_contain_text("Müller GmbH")


def test_a_search_that_misses_in_one_state_offers_every_state(page, stack):
    Bill(customer="Acme Corp").enqueue()
    stack.drain()
    page.goto("/#/jobs?tenant=Acme Corp")
    expect(page.locator(".empty")).to_contain_text("No scheduled job matches.")
    page.get_by_role("link", name="Search every state").click()
    expect(page.locator("tbody .badge")).to_have_text("succeeded")
