"""An action does what its confirmation said."""

import re

import pytest

import erelong
from browsers import Greeting, broken, button, expect, lose_answers, ran
from erelong import Job, State, enqueue_all
from erelong.admin import plans, queues
from erelong.execution.ordering import InOrder

pytestmark = pytest.mark.slow


class Greet(Greeting, Job, max_attempts=3, backoff=60):
    text: str = ""


class Webhook(Job, order=InOrder(key="customer"), max_attempts=1):
    number: int
    customer: str = "ann"

    def perform(self):
        if self.number == 0:
            raise ValueError


def kill(stack, count):
    broken.add("x")
    handles = enqueue_all([Greet(text="x") for _ in range(count)])
    stack.travel(120)
    return handles


def test_one_cause_is_redriven_as_a_group_by_keyboard_alone(page, stack):
    broken.update(["value", "key"])
    *group, other = enqueue_all([*(Greet(text="value") for _ in range(3)), Greet(text="key")])
    stack.travel(120)
    broken.clear()
    page.goto("/#/dead")
    expect(page.locator("td[data-title=Jobs]")).to_have_text(["3", "1"])
    for _ in range(9):  # six pages, the cause, its latest job, and then Redrive
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(button(page, "Redrive them")).to_be_visible()
    page.keyboard.press("Escape")
    expect(button(page, "Redrive Greet ValueError")).to_be_focused()
    assert group[0].status().state is State.DEAD

    page.keyboard.press("Enter")
    expect(button(page, "Redrive them")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Redrove 3 jobs.")
    expect(page.locator("td[data-title=Jobs]")).to_have_text(["1"])
    stack.drain()
    assert (ran, other.status().state) == (["value"] * 3, State.DEAD)


def test_a_group_is_counted_afresh_and_only_the_counted_jobs_go(page, stack):
    kill(stack, 2)
    page.goto("/#/dead")
    expect(page.locator("tbody tr")).to_contain_text("Latest of 2: x")
    page.route("**/api/causes*", lambda route: None)
    kill(stack, 1)
    button(page, "Delete Greet ValueError").click()
    expect(page.get_by_role("dialog")).to_contain_text("Delete 3 jobs?")
    (spared,) = kill(stack, 1)
    button(page, "Delete them").click()
    expect(page.get_by_role("status")).to_have_text("Deleted 3 jobs.")
    assert spared.status().state is State.DEAD


def test_cancel_all_takes_the_filter_as_it_is_typed(page):
    meant, other = (Greet().enqueue(delay=60, tags=[tag]) for tag in "ab")
    page.goto("/#/jobs?job=Greet")
    page.get_by_label("Tag").fill("a")
    button(page, "Cancel all").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Cancel 1 job.*tag “a”"))
    button(page, "Cancel them").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled 1 job.")
    assert (meant.status().state, other.status().state) == (State.CANCELLED, State.SCHEDULED)


def test_the_rest_of_a_chain_is_announced_and_given_the_reason(page, stack):
    first, _, last = erelong.chain(Greet().set(delay=60), Greet(), Greet()).enqueue().links
    page.goto(f"/#/job?id={first.id}")
    button(page, "Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("This also cancels 2 other jobs: 2 Greet.")
    button(page, "Cancel it").click()
    expect(page.get_by_role("status")).to_contain_text("This also cancelled 2 other jobs")
    stack.drain()
    page.goto(f"/#/job?id={last.id}")
    expect(page.locator(".heading")).to_contain_text(f"the earlier link {first.id} was cancelled")


def test_a_cut_connection_shows_how_far_it_got_and_can_go_on(page, monkeypatch):
    monkeypatch.setattr(plans, "STEP", 2)
    handles = enqueue_all([Greet().set(delay=60) for _ in range(7)])
    page.goto("/#/jobs?job=Greet")
    button(page, "Cancel all").click()
    lose_answers(page, "step", 2)
    page.route("**/api/step", lambda route: route.continue_(), times=2)  # the latest route is first
    button(page, "Cancel them").click()
    expect(page.get_by_role("dialog", name="There was no answer")).to_contain_text(
        "Cancelled 4 of 7 jobs, and perhaps 2 more jobs."
    )
    assert [handle.status().state for handle in handles].count(State.CANCELLED) == 6
    button(page, "Try again").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled 7 jobs.")


def test_run_now_says_when_the_queue_is_paused(page):
    Greet().enqueue(delay=60)
    queues.pause("default")
    page.goto("/#/jobs")
    button(page, "Run now").click()
    expect(page.get_by_role("status")).to_contain_text(
        "Made 1 job due. The queue default is paused"
    )


def test_a_double_click_does_not_redrive_the_row_that_moves_up(page, stack):
    handles = kill(stack, 2)
    page.goto("/#/jobs?state=dead")
    button(page, "Redrive").first.hover()
    page.mouse.down(), page.mouse.up()
    expect(page.locator("tbody tr")).to_have_count(1)
    button(page, "Redrive").hover()
    page.route("**/api/plan", lambda route: None)  # an action's first dialog would stay open
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    assert page.locator("dialog").count() == 0
    assert {handle.status().state for handle in handles} == {State.DEAD, State.QUEUED}


def test_back_closes_a_dialog_and_changes_nothing(page):
    handle = Greet().enqueue(delay=60)
    page.goto("/#/jobs")
    page.get_by_role("link", name="Greet").click()
    button(page, "Delete").click()
    expect(button(page, "Delete it")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert handle.status().state is State.SCHEDULED


def test_a_key_that_a_dead_job_holds_up_is_listed_and_skipped(page, stack):
    head, *behind = enqueue_all([Webhook(number=number) for number in range(3)])
    stack.travel(120)
    page.goto("/#/dead")
    expect(page.locator("[data-title=Waiting]")).to_have_text("2")
    button(page, "Delete Webhook ValueError").click()
    expect(page.get_by_role("dialog")).to_contain_text("The later jobs of 1 ordered key will run")
    page.keyboard.press("Escape")

    button(page, "Skip").click()
    expect(page.get_by_role("dialog")).to_contain_text("(2 jobs so far) run without it")
    button(page, "Skip it").click()
    expect(page.get_by_role("status")).to_contain_text("Skipped it")
    expect(page.locator("[data-title=Waiting]")).to_have_count(0)
    stack.travel(120)
    assert head.status().state is State.DEAD
    assert {handle.status().state for handle in behind} == {State.SUCCEEDED}
