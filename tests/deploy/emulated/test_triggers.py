"""An event's way through a real rule and its input transformer, to a queue's own function."""

import json
import platform
import sys

import boto3

from emulator.ministack import TOP
from emulator.stacks import Stack
from processes import eventually
from projects import App

SETTINGS = f"""
    alerts = "none"
    architecture = "{platform.machine().replace("aarch64", "arm64")}"
    queues.heavy = {{ memory = 2048, timeout = 1800 }}
    triggers.orders = {{ job = "Note", queue = "heavy", pattern.source = ["shop"] }}
"""
JOBS = """
    import pathlib

    from erelong import Job

    class Note(Job, timeout=1700):
        detail: dict[str, str]

        def perform(self):
            pathlib.Path(self.detail["path"]).write_text(self.detail["text"])
"""


def test_an_event_becomes_a_job_with_its_text_whole(aws, tmp_path):
    App(tmp_path).configure(SETTINGS, JOBS)
    Stack("acme", tmp_path, sys.executable).erelong("deploy", PYTHONPATH=str(TOP / "shared"))
    note, text = tmp_path / "note", 'a", "job": "Other" \\ <x>\n'
    detail = json.dumps({"path": str(note), "text": text})
    entry = {"Source": "shop", "DetailType": "Ordered", "Detail": detail}
    boto3.client("events").put_events(Entries=[entry])
    assert eventually(lambda: note.exists() and note.read_text()) == text
