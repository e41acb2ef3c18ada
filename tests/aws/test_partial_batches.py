"""SQS can refuse some entries of a batch inside an answer of 200."""

import pytest

import erelong
from erelong import EnqueueError, Job
from erelong.util import clock


class Note(Job):
    def perform(self): ...


def refuse_entries(stack, monkeypatch, seconds, *, sender_fault):
    """Returns the list of pauses taken."""
    pauses = []
    monkeypatch.setattr(clock, "back_off", pauses.append)

    def refuse(call, proceed):
        if call.operation != "SendMessageBatch" or sum(pauses) >= seconds:
            return proceed()
        failure = {"Code": "Refused", "SenderFault": sender_fault}
        return {"Failed": [{"Id": entry["Id"], **failure} for entry in call.params["Entries"]]}

    stack.gate.middleware.insert(0, refuse)
    return pauses


def test_entries_that_fail_for_two_seconds_are_sent(stack, monkeypatch):
    refuse_entries(stack, monkeypatch, 2, sender_fault=False)
    handles = erelong.enqueue_all([Note(), Note()])
    stack.drain()
    assert [handle.status().state for handle in handles] == ["succeeded"] * 2


def test_entries_that_are_our_fault_are_rejected_at_once(stack, monkeypatch):
    pauses = refuse_entries(stack, monkeypatch, 2, sender_fault=True)
    with pytest.raises(EnqueueError):
        erelong.enqueue_all([Note(), Note()])
    assert pauses == []
