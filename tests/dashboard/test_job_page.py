"""One job's page."""

import json

import boto3
import pytest

import erelong
from browsers import Greeting, broken, button, expect, lose_answers, poll, ran
from erelong import Job
from erelong.admin import queries
from erelong.engine import actions

pytestmark = pytest.mark.slow

HOSTILE = '"><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>\u202e'
SHOWN = HOSTILE.replace("\u202e", "\\u202e")


class Greet(Greeting, Job, max_attempts=3, backoff=60):
    text: str = ""


class Import(Job):
    def perform(self):
        erelong.step("download", lambda: 1)
        erelong.Cursor("row", 0).save(1234)
        erelong.report_progress(3, 8)
        ran.append(erelong.wait_for("approval", returns=dict[str, int]))
        erelong.sleep("settle", 3600)


def test_hostile_text_is_shown_as_text_on_every_page(page, stack):
    broken.add(HOSTILE)
    dead = Greet(text=HOSTILE).enqueue(tags=[HOSTILE])
    done = Greet(text=f"{HOSTILE}!").enqueue()
    for body in (HOSTILE, json.dumps({"job": "<b>bold</b>", "data": {HOSTILE: HOSTILE}})):
        boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.travel(3600)

    for address in [
        "dead",
        "jobs?state=any",
        f"job?id={dead.id}",
        f"job?id={done.id}",
        f"enqueue?id={dead.id}",
    ]:
        page.goto("about:blank")
        page.goto(f"/#/{address}")
        expect(page.locator("main")).to_contain_text(SHOWN.split('"')[-1])
        assert page.locator("main img, main script, main b:text-is('bold')").count() == 0
        assert page.evaluate("window.hacked") is None
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.goto("/#/jobs?state=dead")
    page.get_by_role("link", name=SHOWN).click()
    expect(page.get_by_label("Tag")).to_have_value(HOSTILE)
    expect(page.locator("tbody tr")).to_have_count(1)


def test_an_update_keeps_an_open_traceback_and_the_selection(page, stack):
    broken.add("x")
    handle = Greet(text="x").enqueue()
    stack.travel(60)
    page.goto(f"/#/job?id={handle.id}")
    first = page.locator("details", has_text="Attempt 1")
    first.locator("summary").click()
    first.locator("pre").select_text()
    stack.travel(60)
    poll(page)
    expect(page.locator(".heading .badge")).to_have_text("dead")
    expect(page.locator("details")).to_have_count(3)
    expect(first.locator("pre")).to_be_visible()
    assert page.evaluate("getSelection().toString()").strip().endswith("ValueError: x")


def test_a_job_that_is_deleted_elsewhere_loses_its_buttons(page):
    handle = Greet().enqueue(delay=60)
    page.goto(f"/#/job?id={handle.id}")
    expect(button(page, "Cancel")).to_be_visible()
    actions.delete(queries.find(handle.id))
    poll(page)
    expect(page.get_by_role("alert")).to_contain_text("There is no job")
    expect(page.get_by_role("button")).to_have_count(0)


@pytest.mark.parametrize("lines", [10, 1000])
def test_long_text_keeps_its_lines_even_when_it_is_clipped(page, lines):
    text = 'Dear "Ann",\n' * lines
    page.goto(f"/#/job?id={Greet(text=text).enqueue().id}")
    shown = page.locator("[data-key=Arguments] code").text_content().partition("…")[0]
    assert (text.startswith(shown), len(shown) >= min(len(text), 3000)) == (True, True)


def test_a_durable_job_shows_its_steps_and_takes_a_signal_once(page, stack):
    with erelong.context(request="req-7"):
        link = erelong.chain(Import(), Greet()).enqueue().links[0]
    stack.drain()
    page.goto(f"/#/job?id={link.id}")
    steps, main = page.locator("[data-key=Steps] li"), page.locator("main")
    expect(steps).to_contain_text(["downloadstep · done1", "approvalWaits for this signal"])
    for text in ("3 of 8", "row1234", "req-7"):
        expect(main).to_contain_text(text)

    button(page, "Signal").click()
    expect(page.get_by_label("Name")).to_have_value("approval")
    page.get_by_label("Value").fill('{"by": 7}')
    lose_answers(page, "signal", 1)
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("It may have been sent")
    button(page, "Send").click()
    expect(page.get_by_role("status")).to_have_text("Sent the signal approval.")
    stack.drain()
    poll(page)
    expect(steps).to_contain_text(["download", 'approvalsignal · done{"by":7}', "settleSleeps"])
    expect(main).not_to_contain_text("Signals not yet taken")
    assert ran == [{"by": 7}]

    page.locator("dl div", has_text="Next in chain").get_by_role("link").click()
    expect(main).to_contain_text("waits for another job")


def test_a_job_that_died_of_a_wrong_signal_can_be_sent_the_right_one(page, stack):
    handle = Import().enqueue()
    handle.signal("approval", "yes")
    stack.drain()
    page.goto(f"/#/job?id={handle.id}")
    expect(page.locator(".heading .badge")).to_have_text("dead")
    button(page, "Signal").click()
    button(page, "Go back").click()
    expect(page.get_by_role("dialog")).to_have_count(0)

    button(page, "Signal").click()
    expect(page.get_by_label("Name")).to_have_value("approval")
    page.get_by_label("Value").fill('{"by": 7}')
    button(page, "Send").click()
    button(page, "Redrive").click()
    expect(page.get_by_role("status")).to_have_text("Redrove 1 job.")
    stack.drain()
    assert ran == [{"by": 7}]


def test_a_batch_lists_its_members_and_callbacks(page, stack, monkeypatch):
    monkeypatch.setattr("erelong.dashboard.api._PAGE", 2)
    broken.add("x")
    jobs = [Greet(), Greet().set(delay=600), Greet(text="x")]
    batch = erelong.batch(jobs, on_success=Greet()).enqueue()
    stack.travel(120)
    page.goto("/#/jobs")
    page.locator("tr", has_text="1 of 3 succeeded · 1 dead").get_by_role("link").click()
    members = page.locator("[data-key=Members]")
    expect(page.locator("[data-key=Callbacks] tbody tr")).to_contain_text(["on_success"])
    expect(members.locator(".badge")).to_have_text(["succeeded", "scheduled"])
    page.get_by_role("link", name="Next page").click()
    expect(members.locator(".badge")).to_have_text(["dead"])
    members.get_by_role("link", name="Dead").click()
    expect(members.locator("tbody tr")).to_contain_text([f"{batch.id}-2"])
