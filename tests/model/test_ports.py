"""One contract for the ports, which every backend must keep."""

import pytest

import backends
from benchmarks.standin import remote
from erelong import ServiceError
from erelong.model.document import Entry, Key, Row
from erelong.model.ports import Conflict, Outgoing
from erelong.util import clock

ODD = 'é 日本 😀 "quoted" \\ \n'
KEY = Key("one")


@pytest.fixture(scope="module")
def server():
    with remote.started(0) as running:
        yield running


@pytest.fixture(params=["memory", "moto", "stand_in", "simulation"])
def rig(request):
    arguments = [request.getfixturevalue("server")] if request.param == "stand_in" else []
    with getattr(backends, request.param)(*arguments) as ready:
        yield ready


def listed(name, position, shard="queued#0", **summary):
    return Row(Key(name), "{}", "a", shard, position, summary)


def conflict(write, *arguments):
    with pytest.raises(Conflict) as raised:
        write(*arguments)
    return raised.value.current


def received(rig, queue="default", most=10, hide=60):
    rig.wait(0.001)
    return rig.backend.queues.receive(queue, most, hide, 0)


def bodies(deliveries):
    return sorted(delivery.body for delivery in deliveries)


def test_a_row_reads_back_as_its_key_body_and_etag(rig):
    table, key = rig.backend.table, Key(ODD, ODD)
    assert table.get(key) is None
    table.put(Row(key, ODD, "a", "queued#0", "1", {"job": "Pay"}, clock.now() + clock.DAY), None)
    assert table.get(key) == Row(key, ODD, "a")
    assert table.partition(ODD, "", 10) == [Row(key, ODD, "a")]
    assert conflict(table.put, Row(key, "{}", "b"), None) == Row(key, ODD, "a")


def test_a_write_needs_the_stored_etag_and_is_told_the_stored_row(rig):
    table, first, second = rig.backend.table, Row(KEY, "1", "a"), Row(KEY, "2", "b")
    assert conflict(table.put, first, "a") is None
    table.put(first, None)
    assert conflict(table.put, second, "other") == first
    table.put(second, "a")
    assert conflict(table.put, first, "a") == table.get(KEY) == second


def test_a_delete_needs_the_stored_etag(rig):
    table, row = rig.backend.table, Row(KEY, "1", "a")
    table.put(row, None)
    assert conflict(table.delete, KEY, "other") == row
    table.delete(KEY, "a")
    assert (table.get(KEY), table.partition(KEY.partition, "", 10)) == (None, [])
    assert conflict(table.delete, KEY, "a") is None


def test_many_rows_overwrite_and_are_paged_in_order(rig):
    table = rig.backend.table
    rows = [Row(Key("tag", f"{number:02}"), "new", "b") for number in range(60)]
    table.put(Row(rows[0].key, "old", "a"), None)
    table.put_many([])
    table.put_many([*reversed(rows), Row(Key("tags", "00"), "{}", "a")])
    assert table.partition("tag", "", 100) == rows
    assert table.partition("tag", "09", 5) == rows[10:15]
    assert table.partition("tag", "59", 5) == table.partition("none", "", 5) == []


def test_the_last_of_many_rows_with_one_key_is_kept(rig):
    rig.backend.table.put_many([Row(KEY, str(number), "a") for number in range(30)])
    assert rig.backend.table.get(KEY).body == "29"


def test_a_shard_lists_a_range_with_both_its_ends_in_either_order(rig):
    table = rig.backend.table
    summary = {"job": ODD, "queue": "low", "error": "Oops", "tenant": "acme"}
    table.put_many([listed(f"job-{place}", place, **summary) for place in "31425"])
    table.put_many([listed("elsewhere", "3", "queued#1"), Row(KEY, "{}", "a")])
    rig.catch_up()
    entries = [Entry(Key(f"job-{place}"), place, summary) for place in "234"]
    assert table.shard("queued#0", "2", "4", 10, False) == entries
    assert table.shard("queued#0", "2", "4", 2, True) == entries[:0:-1]
    assert table.shard("queued#0", "6", "9", 10, False) == []
    assert table.shard("queued#0", "4", "2", 10, False) == []


def test_a_row_is_listed_only_where_its_latest_write_put_it(rig):
    table = rig.backend.table
    table.put_many([listed(name, name) for name in ("moved", "unlisted", "deleted")])
    table.put(listed("moved", "z", "dead#0"), "a")
    table.put(Row(Key("unlisted"), "{}", "b"), "a")
    table.delete(Key("deleted"), "a")
    rig.catch_up()
    assert table.shard("queued#0", "a", "z", 10, False) == []
    assert table.shard("dead#0", "a", "z", 10, False) == [Entry(Key("moved"), "z", {})]


def test_the_templates_queues_exist(rig):
    assert all(map(rig.backend.queues.exists, ("high", "default", "low")))


@pytest.mark.parametrize("rig", ["moto", "simulation"], indirect=True)  # the others have any queue
def test_a_missing_queue_refuses_each_message(rig):
    queues = rig.backend.queues
    assert not queues.exists("missing")
    errors = queues.send("missing", [Outgoing("a"), Outgoing("b")])
    assert {index: type(error) for index, error in errors.items()} == dict.fromkeys(
        (0, 1), ServiceError
    )


@pytest.mark.parametrize("queue", ["low", None])
def test_each_message_arrives_once_on_its_own_queue(rig, queue):
    sent = sorted(f"{number} {ODD}" for number in range(13))
    began = clock.now()
    assert rig.backend.queues.send(queue, [Outgoing(body, tenant="acme") for body in sent]) == {}
    assert received(rig, "default") == []
    rounds = [received(rig, queue, most) for most in (2, 50, 10, 10)]
    assert list(map(len, rounds)) == [2, 10, 1, 0]
    deliveries = [delivery for found in rounds for delivery in found]
    assert bodies(deliveries) == sent
    assert {(delivery.queue, delivery.origin) for delivery in deliveries} == {(queue, None)}
    assert len({delivery.message_id for delivery in deliveries}) == 13
    assert all(began <= delivery.sent_at <= clock.now() + 1000 for delivery in deliveries)


def test_a_delay_that_sqs_does_not_allow_is_refused(rig):
    assert list(rig.backend.queues.send("default", [Outgoing("late", delay=901)])) == [0]
    assert rig.backend.queues.depth("default") == (0, 0, 0)


def test_depth_counts_ready_in_flight_and_delayed(rig):
    queues = rig.backend.queues
    queues.send("default", [Outgoing("now")] * 3 + [Outgoing("later", delay=900)] * 4)
    assert bodies(received(rig, most=1)) == ["now"]
    assert (queues.depth("default"), queues.depth("low")) == ((2, 1, 4), (0, 0, 0))


def test_a_message_comes_back_when_its_time_is_up_unless_it_was_deleted(rig):
    queues = rig.backend.queues
    queues.send("default", [Outgoing(body) for body in ("deleted", "hidden", "left", "shown")])
    taken = {delivery.body: delivery for delivery in received(rig, hide=2)}
    queues.send("default", [Outgoing("delayed", delay=2)])
    queues.delete([taken["deleted"]])
    queues.hide(taken["hidden"], 600)
    queues.hide(taken["shown"], 0)
    [shown] = received(rig)
    assert shown.message_id == taken["shown"].message_id
    rig.wait(2.1)
    assert bodies(received(rig)) == ["delayed", "left"]
    assert queues.depth("default") == (0, 4, 0)


def test_a_timer_sends_once_and_not_before_its_time(rig):
    timers, now = rig.backend.timers, clock.now()
    timers.start("due", now - 2 * clock.SECOND, "low", ODD)
    timers.start("due", now - 2 * clock.SECOND, "low", ODD)
    timers.start("due", now - 2 * clock.SECOND, "low", "another body")
    timers.start("far", now + clock.DAY, "low", "far")
    rig.wait(0.05)
    assert bodies(received(rig, "low")) == [ODD]
    timers.start("due", now - 2 * clock.SECOND, "low", ODD)
    rig.wait(0.05)
    assert received(rig, "low") == []


@pytest.mark.parametrize("data", [b"", bytes(range(256)) * 300], ids=["empty", "binary"])
def test_a_blob_is_kept_until_it_is_replaced_or_deleted(rig, data):
    blobs = rig.backend.blobs
    blobs.put("jobs/one", b"earlier")
    blobs.put("jobs/one", data)
    assert blobs.get("jobs/one") == data
    blobs.delete("jobs/one")
    blobs.delete("jobs/one")
    with pytest.raises(ServiceError) as raised:
        blobs.get("jobs/one")
    assert raised.value.code == "NoSuchKey"
