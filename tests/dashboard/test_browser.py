"""The dashboard in Chromium. The stack's clock is stopped, and the page's can be wound on."""

import json
import re
import shutil
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import boto3
import pytest

import erelong
from dashboards import serving
from erelong import Cron, Job, Limit, Rate, Sensitive, State, enqueue_all
from erelong.admin import bulk
from erelong.util import clock

pytestmark = pytest.mark.slow

HOSTILE = '"><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>\u202e'
SHOWN = HOSTILE.replace("\u202e", "\\u202e")
ran, broken, may_finish = [], set(), threading.Event()


class Greet(Job, max_attempts=3, backoff=60):
    text: str = ""

    def perform(self):
        if self.text in broken:
            raise (KeyError if self.text == "key" else ValueError)(self.text)
        ran.append(self.text)
        return self.text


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


class Import(Job, cron=Cron("0 9 * * *", tz="Asia/Tokyo")):
    def perform(self):
        erelong.step("download", lambda: 1)
        erelong.Cursor("row", 0).save(1234)
        raise erelong.Snooze(3600)


def expect(locator):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=60_000)
    return sync_api.expect(locator)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, stack):
    ran.clear(), broken.clear(), may_finish.clear()
    with serving(stack) as server, browser.new_context(base_url=server.url) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(60_000)
        page.clock.install()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or problems.append(line.text))
        page.server = server
        yield page
        may_finish.set()
        assert problems == []


def poll(page):
    """Wind the page's clock on until it asks for fresh data."""
    asked = []
    page.once("request", lambda request: asked.append(request))
    for _ in range(600):
        page.clock.run_for(500)
        if asked:
            return
    raise AssertionError("The page did not poll.")


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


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


def test_one_cause_is_redriven_as_a_group_by_keyboard_alone(page, stack):
    broken.update(["value", "key"])
    *group, other = enqueue_all([*(Greet(text="value") for _ in range(3)), Greet(text="key")])
    stack.travel(120)
    broken.clear()
    page.goto("/#/dead")
    expect(page.locator("td[data-title=Jobs]")).to_have_text(["3", "1"])
    for _ in range(8):  # five pages, the cause, its latest job, and then Redrive
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(button(page, "Redrive Greet ValueError")).to_be_focused()
    assert group[0].status().state is State.DEAD

    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Redrove 3 jobs.")
    expect(page.locator("td[data-title=Jobs]")).to_have_text(["1"])
    stack.drain()
    assert (ran, other.status().state) == (["value"] * 3, State.DEAD)


def test_a_group_action_goes_on_to_the_end_on_a_slow_stack(page, stack, monkeypatch):
    broken.add("x")
    group = enqueue_all([Greet(text="x") for _ in range(3)])
    stack.travel(120)
    page.goto("/#/dead")
    button(page, "Redrive Greet ValueError").click()

    def slowly(call, proceed):  # even finding the jobs takes longer than the first request may
        if call.operation == "GetItem":
            clock.sleep(1)
        return proceed()

    monkeypatch.setattr(bulk, "_STEP", 1)
    stack.gate.middleware.insert(0, slowly)
    button(page, "Redrive them").click()
    expect(page.get_by_role("status")).to_have_text("Redrove 3 jobs.")
    assert {handle.status().state for handle in group} == {State.QUEUED}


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


def test_batches_chains_steps_schedules_and_limits_are_shown(page, stack):
    batch = erelong.batch([Greet(), Greet(), Greet().set(delay=600)]).enqueue()
    with erelong.context(request="req-7"):
        link = erelong.chain(Import(), Greet(text="last")).enqueue().links[0]
    stack.drain()
    main = page.locator("main")

    page.goto(f"/#/job?id={link.id}")
    expect(page.locator("section", has_text="Saved progress").locator("dl")).to_have_text(
        "downloadStep donerow1234"
    )
    expect(page.locator("section", has_text="Context")).to_contain_text("req-7")
    page.locator("dl div", has_text="Next in chain").get_by_role("link").click()
    expect(main).to_contain_text("waits for another job")

    page.goto("/#/classes")
    expect(page.locator("tr", has_text="Import")).to_contain_text("0 9 * * *Asia/TokyoTurned off")
    expect(page.locator("tr", has_text="Order")).to_contain_text("5 at once10 per 1m")

    page.goto("/#/jobs")
    row = page.locator("tr", has_text="2 of 3 succeeded · 1 pending")
    button(row, "Cancel").click()
    button(page, "Cancel it").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled 1 job.")
    stack.drain()
    page.goto(f"/#/job?id={batch.id}-0")
    expect(main).to_contain_text("2 of 3 succeeded · 1 stopped")


def test_a_page_on_another_origin_can_neither_read_nor_act(page, browser):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    handle = Greet().enqueue(delay=60)
    attempt = """async ([url, id]) => {
        const body = JSON.stringify({action: "cancel", ids: [id]});
        const headers = {"Content-Type": "application/json"};
        await fetch(`${url}/api/act`, {method: "POST", mode: "no-cors", body}).catch(() => {});
        await fetch(`${url}/api/act`, {method: "POST", headers, body}).catch(() => {});
        return fetch(`${url}/api/job?id=${id}`).then((reply) => reply.status, () => "blocked");
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as site, browser.new_page() as other:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
        assert other.evaluate(attempt, [page.server.url, handle.id]) == "blocked"
    assert handle.status().state is State.SCHEDULED

    page.goto("/")  # the same script does work from the dashboard's own origin
    assert page.evaluate(attempt, [page.server.url, handle.id]) == 200
    assert handle.status().state is State.CANCELLED
