"""A field whose type is imported only for type checkers."""

import json
import sys

import boto3
import pytest

import erelong
from erelong import InvalidDefinition, Job
from erelong.execution import registry
from erelong.handlers import producer

SOURCE = """
from __future__ import annotations
from typing import TYPE_CHECKING
import erelong, pydantic
if TYPE_CHECKING:
    from decimal import Decimal
class Bill(pydantic.BaseModel):
    total: Decimal
class Payout(erelong.Job):
    amount: {}
    def perform(self): ...
"""


class Sound(Job):
    def perform(self): ...


@pytest.fixture(params=["Decimal", "list[erelong.Decimal]", "Bill"])
def package(request, tmp_path, monkeypatch):
    (tmp_path / "payouts.py").write_text(SOURCE.format(request.param))
    monkeypatch.syspath_prepend(tmp_path)
    yield "payouts"
    registry.forget("payouts")
    del sys.modules["payouts"]


def test_it_fails_every_start_by_name(package):
    for _ in range(2):
        with pytest.raises(InvalidDefinition, match=r"Payout\.amount: .*'Decimal'"):
            registry.load(package)


def test_the_api_starts_and_refuses_only_that_job(stack, package, monkeypatch):
    with monkeypatch.context() as starting:
        starting.setenv("ERELONG_JOBS", package)
        producer.prepare()
    assert stack.request("GET", "/openapi.json").status == 200
    assert stack.request("POST", "/jobs", '{"job": "Sound"}').status == 202
    reply = stack.request("POST", "/jobs", '{"job": "Payout", "data": {"amount": 1}}')
    assert (reply.status, "Payout.amount" in reply.json()["detail"]) == (422, True)


def test_a_message_for_it_dies_with_an_alert(stack, package):
    __import__(package)
    body = json.dumps({"job": "Payout", "data": {"amount": "9.90"}})
    sent = boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.drain()
    assert erelong.find(sent["MessageId"]).status().state == "dead"
    assert "Payout.amount" in stack.alerts[0]
