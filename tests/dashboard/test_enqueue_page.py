"""The enqueue form, and the log beside it."""

import re
import threading
from datetime import date
from typing import Literal

import pytest

from browsers import Greeting, broken, button, expect, lose_answers, poll, ran
from erelong import Job, Limit, Rate, Sensitive

pytestmark = pytest.mark.slow

may_finish = threading.Event()


@pytest.fixture(autouse=True)
def _let_jobs_finish_afterwards():
    may_finish.clear()
    yield
    may_finish.set()


class Greet(Greeting, Job, max_attempts=3, backoff=60):
    text: str = ""


class Order(Job, queue="high", concurrency=Limit(5), rate_limit=Rate(10, per=60)):
    """Place an order."""

    number: int
    day: date
    card: Sensitive[str]
    note: str | None
    size: Literal["small", "large"] = "small"
    gift: bool = False
    items: list[int] = []

    def perform(self):
        assert may_finish.wait(120)
        ran.append((self.number, self.day, self.card, self.note, self.size, self.gift, self.items))


class Letter(Job):
    body: str
    title: str | None = "Hello"
    key: Sensitive[str] = ""
    copies: int | None = 1

    def perform(self):
        ran.append((self.body, self.title, self.key, self.copies))


def test_a_job_from_the_form_is_watched_through_every_stage(page, stack):
    page.goto("/#/classes")
    page.get_by_role("link", name="Enqueue Order").click()
    page.get_by_label("number").fill(str(2**60 + 1))
    page.get_by_label("day").fill("31/01/2030")
    page.get_by_label("card").fill("4242-4242")
    page.get_by_label("size").select_option("large")
    page.get_by_label("items").fill("[1, 2]")
    page.get_by_label("Delay").fill("2m")
    expect(page.get_by_label("card")).to_have_attribute("type", "password")
    button(page, "Enqueue").click()
    expect(page.get_by_role("alert")).to_contain_text("day")

    page.get_by_label("day").fill("2030-01-31")
    stage, held = page.locator("[aria-current=step]"), []
    page.route("**/api/enqueue", lambda route: held.append(route))
    with page.expect_request("**/api/enqueue"):
        button(page, "Enqueue").dblclick()
    expect(stage).to_have_text("Dispatching")
    (request,) = held
    request.continue_()
    expect(stage).to_contain_text(re.compile("Queued.*due in (2m|1m)"))

    consumer = threading.Thread(target=stack.travel, args=[120])
    consumer.start()
    poll(page)
    expect(stage).to_contain_text("Running")
    may_finish.set()
    consumer.join()
    expect(stage).to_have_text("Finishedsucceeded")
    expect(page.locator(".log b")).to_have_text(["enqueue", "before", "after"])
    assert ran == [(2**60 + 1, date(2030, 1, 31), "4242-4242", None, "large", False, [1, 2])]

    page.locator("footer a").click()
    expect(page.locator("dl").first).to_contain_text(str(2**60 + 1))
    expect(page.locator("main")).not_to_contain_text("4242-4242")


def test_the_log_shows_each_failed_attempt_the_death_and_a_redrive(page, stack):
    broken.add("x")
    page.goto(f"/#/enqueue?id={Greet(text='x').enqueue().id}")
    expect(page.locator(".log b")).to_have_text(["enqueue"])
    stack.travel(120)
    died = ["enqueue", *["before", "error"] * 3, "failed"]
    expect(page.locator(".log b")).to_have_text(died)
    broken.clear()
    stack.travel(1)
    button(page, "Redrive").click()
    expect(page.get_by_role("status")).to_have_text("Redrove 1 job.")
    stack.drain()
    expect(page.locator(".log b")).to_have_text([*died, "redriven", "before", "after"])


def test_several_lines_empty_text_and_none_are_sent_as_such(page, stack):
    page.goto("/#/enqueue?job=Letter")
    title, copies = (page.locator(".argument", has_text=name) for name in ("title", "copies"))
    page.get_by_label("body").fill(" one\ntwo\n")
    button(title, "Empty text").click()
    button(copies, "None").click()
    paste = """(box, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text", text);
        box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
    }"""
    page.get_by_label("key").evaluate(paste, "BEGIN\nEND")
    button(page, "Enqueue").click()
    expect(page.locator(".log")).to_be_visible()
    stack.drain()

    button(page.locator(".argument", has_text="body"), "Empty text").click()
    button(title, "None").click()
    page.get_by_label("key").fill("")
    page.get_by_label("copies").fill("2")
    with page.expect_response("**/api/enqueue"):
        page.keyboard.press("Control+Enter")
    stack.drain()
    assert ran == [(" one\ntwo\n", "", "BEGIN\nEND", None), ("", None, "", 2)]


def test_the_wrong_field_is_marked_in_plain_words(page):
    page.goto("/#/enqueue?job=Letter")
    page.get_by_label("body").fill("x")
    for label, typed, said in [
        ("copies", "1.5", "copies: Expected a whole number or None, got a decimal number."),
        ("copies", "1,000", "copies: Expected a whole number or None, got text."),
        ("Delay", "soon", "The delay is a length"),
        ("Tags", "x" * 999, "A tag"),
    ]:
        control = page.get_by_label(label)
        control.fill(typed)
        button(page, "Enqueue").click()
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(control).to_have_attribute("aria-invalid", "true")
        expect(control).to_be_focused()
        control.fill("")
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_double_click_or_a_lost_answer_makes_one_job(page, stack):
    page.goto("/#/enqueue?job=Greet")
    submit = button(page, "Enqueue")
    submit.hover()
    page.mouse.down(), page.mouse.up()
    expect(page.locator(".log")).to_be_visible()  # the answer came between the two clicks
    page.clock.run_for(600)
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)

    page.get_by_label("text").fill("lost")
    lose_answers(page, "enqueue", 1)
    submit.click()
    expect(page.get_by_role("alert")).to_contain_text("may have been enqueued")
    expect(page.locator("main")).not_to_contain_text("refused")
    page.clock.run_for(600)
    submit.click()
    expect(page.locator("main")).to_contain_text("no second job was made")
    stack.drain()
    assert sorted(ran) == ["", "lost"]

    page.clock.run_for(600)
    with page.expect_response("**/api/enqueue"):
        submit.click()
    stack.drain()
    assert len(ran) == 3
