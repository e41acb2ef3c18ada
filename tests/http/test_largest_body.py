"""A body within the limit fits Lambda's event, however it is encoded on the way."""

import json

import pytest

from erelong import Job
from erelong.admin import producer
from erelong.model import bounds


class Store(Job):
    text: str

    def perform(self): ...


def largest(character):
    def encoded(count):
        job = {"job": "Store", "data": {"text": character * count}}
        return json.dumps(job, ensure_ascii=False, separators=(",", ":")).encode()

    empty = len(encoded(0))
    return encoded((bounds.MAX_HTTP_BODY_BYTES - empty) // (len(encoded(1)) - empty))


@pytest.mark.parametrize("character", ["x", '"', "é"])  # as it is, escaped, and in base64
def test_through_api_gateway(stack, character):
    headers = {"Content-Type": "application/json", "Padding": "x" * 10_000}
    assert stack.request("POST", "/jobs", largest(character), headers=headers).status == 202


@pytest.mark.parametrize("character", ['"', "é"])
def test_through_the_client_that_the_cli_and_the_dashboard_use(stack, character):
    job = json.loads(largest(character))
    assert producer.enqueue(job)["created"]
    job["data"]["text"] += character
    with pytest.raises(producer.Refused, match="larger than 3,000,000 bytes"):
        producer.enqueue(job)
