"""The example apps, and the functions beside them, each in a process of its own."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import erelong
from erelong.dev import endpoint
from erelong.testing import local_stack

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
DJANGO_APP = ROOT / "examples/django_app"

CONSUMER = """
import json, sys, types
from consumer import handler
context = types.SimpleNamespace(aws_request_id="1", get_remaining_time_in_millis=lambda: 300_000)
print(json.dumps(handler(json.load(sys.stdin), context)))
"""
DJANGO = """
import django, json, os
os.environ["DJANGO_SETTINGS_MODULE"] = "mysite.settings"
django.setup()
from django.core.management import call_command
from django.test import Client
from shop.models import Order, Outbox
call_command("migrate", verbosity=0)
client = Client(headers={"host": "localhost"})
"""
FASTAPI = """
import json
from fastapi.testclient import TestClient
from main import app
client = TestClient(app)
"""


@pytest.fixture
def app(tmp_path, monkeypatch):
    """Runs code that knows only the stack's name and where AWS is, and gives back its last line."""
    with local_stack(real_time=True) as stack, endpoint.serving(stack) as aws:
        assert [name for name in aws if name.startswith("ERELONG")] == ["ERELONG_STACK"]

        def run(code, given="", **variables):
            path = os.pathsep.join(map(str, [*run.path, ROOT / "functions", ROOT / "shared"]))
            env = {**aws, "PYTHONPATH": path, "SHOP_DATABASE": str(tmp_path / "db"), **variables}
            done = subprocess.run(
                [sys.executable, "-c", code],
                input=given,
                env=env,
                cwd=tmp_path,
                text=True,
                capture_output=True,
            )
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout.splitlines()[-1])

        def invoke(function, event):
            if function == "Consumer":
                variables = {**stack.functions.variables(function), "ERELONG_JOBS": "jobs"}
                return run(CONSUMER, json.dumps(event), **variables)
            return None

        monkeypatch.setattr(stack.functions, "invoke", invoke)
        run.stack = stack
        yield run


def test_fastapi_enqueues_the_functions_jobs_with_only_the_enqueue_policy(app):
    pytest.importorskip("fastapi")
    app.path = [ROOT / "examples/fastapi_app"]
    post = 'client.post("/invoices", json={"number": "A-1", "amount": "19.99"}).json()["job"]'
    calls = []
    app.stack.gate.middleware.insert(0, lambda call, go: (calls.append(call.operation), go())[1])
    with app.stack.acting_as("EnqueuePolicy"):
        first, second = app(f"{FASTAPI}print(json.dumps([{post}, {post}]))")
    assert (first, calls.count("GetParameter")) == (second, 1)
    app.stack.drain()
    asked = f'[client.get("/jobs/{first}").json(), client.get("/jobs/none").status_code]'
    assert app(f"{FASTAPI}print(json.dumps({asked}))") == [{"state": "succeeded"}, 404]


def test_django_enqueues_jobs_and_tasks_that_the_functions_find(app):
    pytest.importorskip("django", minversion="6")
    app.path = [DJANGO_APP]
    with app.stack.acting_as("EnqueuePolicy"):
        report = app(
            f"{DJANGO}client.post('/orders', {{'item': 'tea'}})\n"
            "print(client.post('/reports').text)"
        )["report"]
    for queue in ("high", "default", "low"):
        assert app.stack.poller(queue).poll()
    with app.stack.acting_as("EnqueuePolicy"):
        assert app(
            f"{DJANGO}print(json.dumps([client.get('/reports/{report}').json(),"
            " Order.objects.get().charges, Outbox.objects.count()]))"
        ) == [{"status": "SUCCESSFUL", "shipped": 1}, 1, 0]


def test_djangos_outbox_runs_a_job_once_wherever_the_process_dies(app):
    pytest.importorskip("django", minversion="6")
    app.path = [DJANGO_APP]
    dying = (
        "from shop.jobs import outbox\n"
        "{} = lambda row: (print(1, flush=True), os._exit(0))\n"
        "client.post('/orders', {{'item': 'tea'}})"
    )
    for dies_at in ("outbox.relay", "Outbox.delete"):  # before the enqueue, and after it
        app(DJANGO + dying.format(dies_at))
    relay = app(
        f"{DJANGO}from shop.jobs.outbox import RelayOutbox\n"
        "assert Outbox.objects.count() == 2\n"
        "Outbox.objects.create(key=0, job='Gone', arguments={})\n"
        "print(json.dumps(RelayOutbox().enqueue().id))"
    )
    app.stack.drain()
    assert erelong.find(relay).status().errors[0].type == "KeyError"
    assert app(
        f"{DJANGO}print(json.dumps([[order.charges for order in Order.objects.all()],"
        " [row.job for row in Outbox.objects.all()]]))"
    ) == [[1, 1], ["Gone"]]


def test_sqlalchemys_outbox_runs_each_committed_job_once(tmp_path):
    sqlalchemy = pytest.importorskip("sqlalchemy")
    outbox = runpy.run_path(str(ROOT / "examples/sqlalchemy_outbox.py"))
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/db", poolclass=sqlalchemy.NullPool)
    outbox["Base"].metadata.create_all(engine)
    outbox["Session"].configure(bind=engine)
    charged = []

    class Charge(erelong.Job):
        order: str

        def perform(self):
            charged.append(self.order)

    outbox["JOBS"]["Charge"] = Charge
    with local_stack(cron=True) as stack, outbox["Session"]() as session:
        outbox["add"](session, "Charge", order="sent")
        session.commit()
        outbox["add"](session, "Charge", order="rolled back")
        session.rollback()
        outbox["add"](session, "Charge", order="missed")
        session.info.clear()  # what a crash at the commit would forget
        session.commit()
        stack.drain()
        assert charged == ["sent"]
        stack.travel(180)
        assert (charged, session.query(outbox["Outbox"]).count()) == (["sent", "missed"], 0)
