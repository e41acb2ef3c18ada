"""Classes and schedules."""

import re

import pytest

import erelong
from browsers import expect
from erelong import Cron, Job, Limit, Rate

pytestmark = pytest.mark.slow


class Digest(Job, concurrency=Limit(5), rate_limit=Rate(10, per=60)):
    user: int

    def perform(self):
        pass


class Import(Job, cron=Cron("0 9 * * *", tz="Asia/Tokyo")):
    def perform(self):
        pass


def test_classes_show_their_schedules_and_limits(page):
    page.goto("/#/classes")
    expect(page.locator("tr", has_text="Import")).to_contain_text("0 9 * * *Asia/TokyoTurned off")
    expect(page.locator("tr", has_text="Digest")).to_contain_text("5 at once10 per 1m")


def test_a_next_run_is_a_date_and_time_that_is_never_past(page):
    for user in (7, 8):
        erelong.schedule(f"digest:{user}", Digest(user=user), Cron("0 9 1 1 *"))
    page.goto("/#/schedules?prefix=digest:7")
    rows = page.locator("tbody tr")
    expect(rows).to_contain_text(['digest:7Digest{"user":7}', "Import"])
    expect(rows.first.locator("time")).to_have_text(re.compile(r"\w+ \d+, 20\d\d, \d\d:\d\d \S+"))
    page.route("**/api/**", lambda route: None)
    page.clock.set_system_time("2200-01-01")
    expect(rows.first.locator("time")).to_have_text("Due now")
