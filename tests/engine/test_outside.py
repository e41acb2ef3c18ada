import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erelong import InvalidJob
from erelong.engine.enqueue import outside
from erelong.execution.arguments import OUTSIDE_JSON

EIGHT = datetime(2040, 1, 31, 8, tzinfo=UTC)


def read(lenient=False, **keys):
    body = OUTSIDE_JSON.decode(json.dumps({"job": "Ping", **keys}))
    return outside.read(body, ignore_other_keys=lenient)


@pytest.mark.parametrize("key", ["at", "available_at", "deadline"])
@pytest.mark.parametrize(
    "written",
    [
        "2040-01-31T08:00:00.000Z",
        "2040-01-31t08:00:00z",
        "2040-01-31T09:00+01:00",
        "2040-01-31T08:00Z[UTC]",
        "2040-01-31T09:00+01:00[GMT+01:00]",
        "2040-01-31T09:00:00+01:00[+01:00]",
        "2040-01-31T09:00:00+01:00[Europe/Paris]",
        "2040-01-31T09:00:00+01:00[!Europe/Paris][u-ca=iso8601]",
        "2040-01-31T08:00:00Z[Europe/Paris]",
        "2040-01-31T09:00[Europe/Paris]",
        "2040-01-31T08:00:00.000000000+0000",
        "2040-01-31 08:00:00 UTC",
        "2040-01-31 09:00:00 +0100",
        "Tue, 31 Jan 2040 08:00:00 GMT",
        "Tue Jan 31 2040 09:00:00 GMT+0100 (Central European Standard Time)",
        int(EIGHT.timestamp()),
        EIGHT.timestamp(),
    ],
)
def test_every_spelling_is_the_same_instant(key, written):
    assert list(read(**{key: written}).options.values()) == [EIGHT]


def test_nanoseconds_are_rounded_up():
    at = read(at="2040-01-31T08:00:00.000000001Z").options["at"]
    assert at == EIGHT + timedelta(microseconds=1)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"at": "2040-01-31T09:00[Mars/Olympus]"}, "RFC 3339"),
        ({"at": "Tue Jan 31 09:00:00 CST 2040"}, "RFC 3339"),
        ({"at": True}, "RFC 3339"),
        ({"at": 3600}, "seconds since 1970"),
        ({"deadline": 2_211_609_600_000}, "seconds since 1970"),
        ({"available_at": "2040-01-31"}, "available_at has no time zone"),
        ({"delay": 5, "available_at": 2_211_609_600}, "not both"),
        ({"delay": "-PT5S"}, "negative"),
        ({"context": "trace"}, "must be an object"),
    ],
)
def test_what_is_ambiguous_is_refused(keys, reason):
    with pytest.raises(InvalidJob, match=reason):
        read(**keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"dealy": 60},
        {"Delay": "60"},
        {"DelaySeconds": 60},
        {"countdown": 0.5},
        {"availableAt": 2_211_609_600},
        {"availible_at": 2_211_609_600_000},
        {"run_at": "2040-01-31T09:00:00"},
        {"eta": "2040-01-31T09:00:00Z"},
    ],
    ids=str,
)
def test_a_wait_by_another_name_is_not_ignored(keys):
    with pytest.raises(InvalidJob, match="could run early"):
        read(lenient=True, **keys)


def test_keys_that_cannot_make_a_job_early_are_ignored():
    laravel = {"uuid": "9f1", "displayName": "App\\Ping", "maxTries": None, "timeout": 60}
    laravel |= {"retryUntil": 2_211_609_600, "backoff": "1,5", "createdAt": 1_700_000_000}
    harmless = {"delay": None, "delay_ms": 0, "run_at": "2020-01-01T00:00:00Z", "relay": "east"}
    assert read(lenient=True, data=[], context=[], **laravel, **harmless) == read()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from([*outside.KEYS[1:], "eta"]), VALUES, max_size=2))
def test_any_body_is_a_sound_request_or_is_refused(keys):
    try:
        sent = read(lenient=True, **keys)
    except InvalidJob:
        return
    assert sent.data == OUTSIDE_JSON.decode(json.dumps(keys.get("data") or {}))
    assert sent.options.get("delay") == keys.get("delay")
    assert ("at" in sent.options) == bool(keys.get("at") or keys.get("available_at"))
