"""What `sam build` makes is enough to run on: a missing dependency fails here."""

import json
import os
import platform
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import pytest

import erelong
from erelong.dev import endpoint
from erelong.testing import local_stack

TOP = Path(__file__).parents[2]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

INVOKE = """
import importlib, json, sys, types
module, _, name = sys.argv[1].rpartition(".")
context = types.SimpleNamespace(aws_request_id="1", get_remaining_time_in_millis=lambda: 300_000)
print(json.dumps(getattr(importlib.import_module(module), name)(json.load(sys.stdin), context)))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The real template and `make build`, but for this machine's architecture."""
    folder = tmp_path_factory.mktemp("build")
    for name in ("functions", "shared"):
        shutil.copytree(TOP / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Makefile", "samconfig.toml"):
        shutil.copy(TOP / name, folder)
    (folder / ".venv-sam").symlink_to(TOP / ".venv-sam")
    template, arch = (TOP / "template.yaml").read_text(), platform.machine()
    (folder / "template.yaml").write_text(
        template.replace("arm64", arch) if arch == "x86_64" else template
    )
    environment = {**os.environ, "MAKEFLAGS": "", "ARGS": ""}
    subprocess.run(
        ["make", "-o", ".venv-sam/installed", "build"], cwd=folder, env=environment, check=True
    )
    return folder / ".aws-sam/build"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()


def test_each_handler_runs_from_its_artifact_alone(built):
    with (
        local_stack(real_time=True, cron=True, parameters={"JobsPackage": "jobs"}) as stack,
        endpoint.serving(stack) as aws,
        ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as chat,
    ):
        chat.received = []
        threading.Thread(target=chat.serve_forever, daemon=True).start()
        url = f"json://127.0.0.1:{chat.server_port}"
        boto3.client("ssm").put_parameter(
            Name="/erelong/local/alerts/chat", Value=url, Type="SecureString"
        )

        def invoke(function, event):
            # -S leaves out site-packages, so only the function and the layer can be imported.
            paths = os.pathsep.join([str(built / function), str(built / "Library/python")])
            variables = {**stack.functions.variables(function), **aws, "PYTHONPATH": paths}
            handler = stack.functions.properties[function]["Handler"]
            output = subprocess.check_output(
                [os.environ.get("PYTHON313", sys.executable), "-S", "-B", "-c", INVOKE, handler],
                input=(TOP / "events" / f"{event}.json").read_bytes(),
                env={**variables, "PYTHONTZPATH": ""},
                cwd=built / function,
            )
            return json.loads(output.splitlines()[-1])

        assert invoke("Producer", "post-in-30-days")["statusCode"] == 202
        assert invoke("Consumer", "sqs-job") == {"batchItemFailures": []}
        assert invoke("Failure", "sqs-dead-letter") == {"batchItemFailures": []}
        assert invoke("Scheduler", "schedule-tick") is None
        chat.shutdown()
        states = sorted(record.state for record in stack.ledger.records())
        assert states == [erelong.State.DEAD, erelong.State.SCHEDULED, erelong.State.SUCCEEDED]
        assert (len(stack.alerts), len(chat.received)) == (1, 1)
        cursors = boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Items"]
        assert "PurgeGuests" in [item["sk"]["S"] for item in cursors]


def test_the_layer_is_compiled_and_holds_no_development_tool(built):
    layer = built / "Library/python"
    sources = {path.with_suffix("") for path in layer.rglob("*.py")}
    compiled = {
        path.parent.parent / path.name.split(".")[0] for path in layer.rglob("*.cpython-313.pyc")
    }
    assert sources <= compiled
    assert not [name for name in ("moto", "typer", "erelong/local") if (layer / name).exists()]
