import json
from dataclasses import dataclass
from decimal import Decimal

import pytest

import erelong
from erelong import Job
from erelong.model import bounds
from terminal import Terminal


@dataclass
class Refund:
    amount: Decimal


class Approve(Job):
    def perform(self):
        erelong.step("ask", lambda: "asked")
        return repr(erelong.wait_for("größe ok", returns=Refund | str | int | None, timeout=3600))


@pytest.fixture
def cli(stack):
    return Terminal(stack)


@pytest.fixture
def waiting(stack):
    handle = Approve().enqueue(tags=["user:7"])
    stack.drain()
    return handle


@pytest.mark.parametrize(
    ("words", "value"),
    [(['{"amount": 19.99}'], Refund(Decimal("19.99"))), (["yes"], "yes"), (["-1"], -1), ([], None)],
)
def test_a_signal_is_sent_from_the_command_line(stack, cli, waiting, words, value):
    assert cli.json("signal", waiting.id, "größe ok", *words) == {"signalled": [waiting.id]}
    assert waiting.result() == repr(value)


def test_a_signal_is_sent_by_tag_and_show_says_what_the_job_waits_for(stack, cli, waiting):
    lines = [" ".join(line.split()) for line in cli("show", waiting.id).stdout.splitlines()]
    assert any(line.startswith('Waits for the signal "größe ok", since 20') for line in lines)
    assert lines[lines.index("Steps") + 1].endswith('step ask done "asked"')
    assert cli("signal", "--tag", "user:7", "größe ok", "5").stdout == "Signalled 1 job.\n"
    assert waiting.result() == "5"
    assert "the job is succeeded" in cli("signal", waiting.id, "größe ok", code=1).stderr


def test_broken_json_is_not_sent_as_text(cli, waiting):
    assert "not valid JSON" in cli("signal", waiting.id, "größe ok", "{by: ann}", code=2).stderr


def test_a_signal_is_sent_over_http(stack, waiting, monkeypatch):
    def post(name, body, **headers):
        with stack.acting_as("HttpEnqueuePolicy"):
            return stack.request("POST", f"/jobs/{waiting.id}/signals/{name}", body, headers)

    assert [post("note", "1", **{"Idempotency-Key": "k"}).status for _ in "ab"] == [202, 202]
    assert post("note", json.dumps("x" * 50_000)).status == post("note", None).status == 202
    shown = stack.request("GET", f"/jobs/{waiting.id}").json()
    assert (shown["waiting"]["name"], len(shown["signals"])) == ("größe ok", 3)
    assert post("note", "{").status == 400
    with monkeypatch.context() as patch:
        patch.setattr(bounds, "MAX_SIGNALS", 3)
        assert post("note", "2").status == 429
    assert post("gr%C3%B6%C3%9Fe%20ok", '{"amount": 19.99}').status == 202
    assert waiting.result() == repr(Refund(Decimal("19.99")))
    assert post("note", "2").status == 409
