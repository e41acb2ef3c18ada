from dataclasses import dataclass

import pytest

import erelong
from erelong import InvalidJob, InvalidSignature, Job, RecordNotFound


@dataclass
class Person:
    id: str | None
    name: str = ""


class Team:
    def __init__(self, slug):
        self.slug = slug


PEOPLE = {}
erelong.register_locator(Person, PEOPLE.get, app="shop")
erelong.register_locator(Team, Team, identify=lambda team: team.slug, app="shop")


class Greet(Job, max_attempts=2):
    who: Person | Team | None
    others: list[Person] = []

    def perform(self):
        return [vars(one) for one in (self.who, *self.others)]


@pytest.fixture
def ann():
    PEOPLE["a/1 é"] = Person("a/1 é", "Ann")
    return PEOPLE["a/1 é"]


def test_the_message_holds_an_id_and_the_job_gets_a_fresh_record(jobs, ann):
    handle = Greet(who=Team("ops"), others=[ann]).enqueue()
    stored = b'{"who":"gid://shop/Team/ops","others":["gid://shop/Person/a%2F1+%C3%A9"]}'
    assert bytes(jobs.enqueued[0].record.data) == stored
    jobs.assert_enqueued(Greet, who=Team("ops"))
    PEOPLE[ann.id] = Person(ann.id, "Anne")
    jobs.perform_enqueued()
    assert handle.status().result == [{"slug": "ops"}, {"id": ann.id, "name": "Anne"}]


def test_a_missing_record_is_retried_unless_discard_on_names_it(jobs, ann):
    class Lenient(Greet, discard_on=RecordNotFound):
        pass

    handles = Greet(who=ann).enqueue(), Lenient(who=ann).enqueue()
    PEOPLE.clear()
    jobs.perform_enqueued(allow_dead=True)
    assert [(h.status().state, h.status().attempts) for h in handles] == [
        ("dead", 2),
        ("discarded", 1),
    ]


def test_an_unsaved_record_is_refused(jobs):
    with pytest.raises(InvalidJob, match=r"Greet\.who: this Person has no id"):
        Greet(who=Person(None)).enqueue()


@pytest.mark.parametrize("gid", ["gid://shop/Team/ops", "gid://shop/os/1", "7"])
def test_an_id_of_another_model_is_refused(stack, gid):
    body = f'{{"job": "Greet", "data": {{"who": null, "others": ["{gid}"]}}}}'
    reply = stack.request("POST", "/jobs", body)
    assert (reply.status, "Greet.others[0]" in reply.json()["detail"]) == (422, True)


def test_a_signed_id_holds_for_its_purpose_and_its_time(stack, ann, monkeypatch):
    monkeypatch.setenv("ERELONG_SIGNING_SECRET", "one")
    token = erelong.to_signed_gid(ann, purpose="unsubscribe", expires_in=60)
    assert erelong.locate_signed(token, purpose="unsubscribe") is ann
    for wrong, options, says in [
        (token, {}, "is for 'unsubscribe'"),
        (token, {"purpose": "unsubscribe", "secret": "two"}, "altered"),
        ("x" + token, {"purpose": "unsubscribe"}, "altered"),
        ("é.é", {}, "altered"),
    ]:
        with pytest.raises(InvalidSignature, match=says):
            erelong.locate_signed(wrong, **options)
    stack.travel(60)
    with pytest.raises(InvalidSignature, match="expired"):
        erelong.locate_signed(token, purpose="unsubscribe")


def test_signing_needs_a_secret(ann):
    with pytest.raises(erelong.NotConfigured, match="secret"):
        erelong.to_signed_gid(ann)


@pytest.mark.parametrize(
    ("slug", "path"),
    [("a b+c", "a+b%2Bc"), ("a/b?c#d", "a%2Fb%3Fc%23d"), (("eu", "a/b"), "eu/a%2Fb")],
)
def test_an_id_is_written_and_read_as_rails_does(slug, path):
    assert erelong.to_gid(Team(slug)) == f"gid://shop/Team/{path}"
    assert erelong.locate(f"gid://shop/Team/{path}?tenant=north/1").slug == slug


def test_a_namespaced_model_is_read_as_rails_and_as_release_0_1_0_wrote_it():
    class Admin(Team):
        pass

    erelong.register_locator(Admin, Admin, identify=lambda one: one.slug, name="Staff::Admin")
    assert erelong.to_gid(Admin("a b")) == "gid://app/Staff::Admin/a+b"
    for gid in ("gid://app/Staff::Admin/a+b", "gid://app/Staff%3A%3AAdmin/a%20b"):
        assert erelong.locate(gid).slug == "a b"


@pytest.mark.parametrize("slug", ["", (), ("eu", None)])
def test_an_id_that_could_not_be_read_is_not_written(slug):
    with pytest.raises(InvalidJob, match="has no id"):
        erelong.to_gid(Team(slug))
