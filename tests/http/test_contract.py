"""The OpenAPI document, and the signed calls in docs/http.md."""

import contextlib
import enum
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from erelong import Job, Sensitive
from erelong.adapters import MemoryAdapter
from erelong.admin import loopback
from erelong.admin.queries import Filter
from erelong.engine.enqueue import outside
from erelong.execution import registry
from erelong.http import schemas
from erelong.store import backend

DOCS = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_SESSION_TOKEN": "token"}
welcomed = []


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Line:
    sku: str
    price: Decimal
    count: int = 1


class Ship(Job, name="App\\Jobs\\Ship", aliases=["OldShip"]):
    """Send a parcel."""

    lines: list[Line]
    colour: Colour
    day: date | None = None
    weight: float = 1.0
    pin: Sensitive[str] = ""

    def perform(self): ...


class Refresh(Job, max_attempts=1):
    def perform(self):
        raise RuntimeError("no")


@pytest.fixture(autouse=True)
def _only_these_jobs(monkeypatch):
    own = {name: spec for name, spec in registry._specs.items() if spec.cls in (Ship, Refresh)}
    monkeypatch.setattr(registry, "_specs", own)


@contextlib.contextmanager
def served(stack, admits):
    """`admits` takes API Gateway's part in checking the signature."""

    def answer(request):
        if not admits(request):
            return loopback.refusal(403, "Forbidden")
        return stack.request(request.method, request.target, request.body, request.headers)

    with loopback.running(server := loopback.Server(0, answer)):
        yield server.url


def is_signed(request):
    names, signature = re.search(
        r"/us-east-1/execute-api/aws4_request, ?SignedHeaders=(\S+), ?Signature=(\w+)",
        request.headers["authorization"],
    ).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    again = AWSRequest(request.method, f"http://{headers['host']}{request.target}", headers)
    again.data, again.context["timestamp"] = request.body, headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*KEYS.values()), "execute-api", "us-east-1")
    text = signer.string_to_sign(again, signer.canonical_request(again))
    return signer.signature(text, again) == signature and headers["x-amz-security-token"] == "token"


def test_the_document_has_the_templates_routes_and_a_schema_for_each_job(stack):
    document = stack.request("GET", "/openapi.json").json()
    described = {(verb.upper(), path) for path, item in document["paths"].items() for verb in item}
    routes = {(route["Method"], route["Path"]) for _, route in stack.functions.triggers("HttpApi")}
    assert described == routes
    components = document["components"]["schemas"]
    assert all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in components)
    ship, refresh = (
        components[one["$ref"].split("/")[-1]] for one in components["NewJob"]["oneOf"]
    )
    assert ship["properties"]["data"]["required"] == ["lines", "colour"]
    assert (ship["description"], refresh["required"]) == ("Send a parcel.", ["job"])
    assert ship["properties"].keys() == set(outside.KEYS)
    assert set(re.findall(r"#/components/schemas/([\w.-]+)", str(document))) <= components.keys()


def test_the_listing_takes_every_filter():
    assert set(schemas.ListQuery.__struct_fields__) == {*Filter._fields, "limit", "cursor"}


@pytest.mark.slow
@pytest.mark.parametrize("opening", ["sh", 'python title="docs/recipes/signed_call.py"'])
def test_the_signed_calls_in_the_docs_enqueue_a_job(stack, opening):
    class SendWelcomeEmail(Job):
        email: str
        name: str

        def perform(self):
            welcomed.append(self.name)

    if opening == "sh" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    welcomed.clear()
    code = DOCS.partition(f"```{opening}\n")[2].partition("```")[0]
    with served(stack, is_signed) as url:
        for secret, succeeds in (("wrong", False), ("secret", True)):
            given = {**KEYS, "AWS_SECRET_ACCESS_KEY": secret, "API_URL": url, "no_proxy": "*"}
            command = ["sh" if opening == "sh" else sys.executable, "-c", code]
            ran = subprocess.run(command, env=os.environ | given, capture_output=True, text=True)
            assert (ran.returncode == 0) is succeeds, ran.stderr
    stack.drain()
    assert welcomed == ["Ann"]


@pytest.mark.slow
def test_schemathesis_finds_no_difference_between_the_document_and_the_api(stack, tmp_path):
    pytest.importorskip("schemathesis")
    memory = MemoryAdapter()  # moto would take minutes
    signed = served(stack, lambda request: request.headers.get("authorization") == "yes")
    with backend.using(memory.backend), signed as url:
        Refresh().enqueue()
        memory.run_due()
        # API Gateway answers other methods and unsigned calls, a cancelled job can still be read,
        # and the schemas leave out some rules, such as "delay or at".
        unchecked = (
            "unsupported_method,missing_required_header,use_after_free,positive_data_acceptance"
        )
        options = ["--checks=all", f"--exclude-checks={unchecked}", "--seed=6", "--max-examples=40"]
        options += ["--header=Authorization: yes"]
        (tmp_path / "schemathesis.toml").write_text(
            "[checks.negative_data_rejection]\nexpected-statuses = [400, 403, 404, 413, 422]\n"
        )
        ran = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", *options],
            cwd=tmp_path,
            env=os.environ | {"no_proxy": "*"},
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert any('"job":"App' in row.body for row in memory.table.rows.values())
