"""The overview, the lists of jobs, and how pages stay up to date."""

import re

import pytest

from browsers import Greeting, button, expect, poll, ran
from erelong import Job, State, enqueue_all

pytestmark = pytest.mark.slow


class Greet(Greeting, Job, max_attempts=3, backoff=60):
    text: str = ""


def test_a_list_updates_and_counts_down_without_losing_the_focus(page, stack):
    Greet().enqueue(delay=3600)
    page.goto("/#/jobs")
    rows = page.locator("tbody tr")
    button(rows, "Run now").focus()
    sooner = Greet().enqueue(delay=50)
    poll(page)
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text(sooner.id)
    expect(button(rows.last, "Run now")).to_be_focused()

    page.route("**/api/jobs*", lambda route: None)  # so that only the page's own clock counts
    page.clock.run_for(20_000)
    expect(rows.first.locator("time")).to_have_text(re.compile(r"^in (30|[12]?\d)s$"))


def test_a_hidden_tab_does_not_poll(page):
    page.goto("/#/jobs")
    expect(page.locator(".empty")).to_have_text("No job is scheduled.")
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(hide, True)
    Greet().enqueue(delay=60)
    page.evaluate(
        "() => { const real = fetch; asked = 0; fetch = (...a) => (asked++, real(...a)); }"
    )
    page.clock.fast_forward("05:00")
    assert page.evaluate("asked") == 0
    page.evaluate(hide, False)
    expect(page.locator("tbody tr")).to_have_count(1)


def test_an_outage_is_shown_over_the_last_answer_and_then_clears(page, faults):
    Greet().enqueue(delay=600)
    page.goto("/#/jobs")
    expect(page.locator("tbody tr")).to_have_count(1)
    faults.fail("Query", times=10**6)
    poll(page)
    expect(page.get_by_role("alert")).to_contain_text("injected fault")
    expect(page.locator("tbody tr")).to_have_count(1)
    faults.heal()
    poll(page)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_jobs_are_paged_run_now_and_cancelled_by_tag(page, stack):
    drip = enqueue_all([Greet().set(delay=7200, tags=["user:1"]) for _ in range(26)])
    other = Greet(text="other").enqueue(delay=9000)
    page.goto("/#/jobs")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    button(page.locator("tr", has_text=other.id), "Run now").click()
    expect(page.locator("tbody tr")).to_have_count(1)

    page.get_by_label("Tag").fill(" user:1 ")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(25)
    expect(page.get_by_label("Tag")).to_be_focused()
    button(page, "Cancel all").click()
    button(page, "Cancel them").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled 26 jobs.")
    assert {handle.status().state for handle in drip} == {State.CANCELLED}
    stack.drain()
    assert ran == ["other"]


def test_the_overview_shows_depth_lag_and_outcomes_and_pauses_a_queue(page, stack):
    Greet().enqueue()
    stack.drain()
    page.goto("/")
    button(page, "Pause low").click()
    button(page, "Pause it").click()
    low = page.locator("tr", has_text="low")
    expect(low).to_contain_text("paused")
    enqueue_all([Greet().set(queue="low")] * 2)
    stack.travel(90)
    page.reload()
    expect(low.locator("[data-title=Ready]")).to_have_text("2")
    expect(low.locator("[data-title=Lag]")).to_have_text("1m 30s")
    expect(page.locator(".tile", has_text="Queued")).to_contain_text("2")
    expect(page.locator(".legend li").first).to_have_text("Succeeded1")
    button(page, "Resume low").click()
    expect(page.get_by_role("status")).to_have_text("Resumed low.")
    stack.drain()
    assert len(ran) == 3


def test_a_page_whose_requests_hang_says_that_it_is_stale(page):
    Greet().enqueue(delay=600)
    page.goto("/#/jobs")
    expect(page.locator("tbody tr")).to_have_count(1)
    held = []
    page.route("**/api/jobs*", lambda route: held.append(route))
    poll(page)
    page.clock.run_for(9000)
    expect(page.get_by_role("alert")).to_contain_text("This is stale: it was last updated at")
    held[0].continue_()
    expect(page.get_by_role("alert")).to_have_count(0)
