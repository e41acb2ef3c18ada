from datetime import timedelta
from email.message import EmailMessage
from types import SimpleNamespace

import pytest

import erelong
from erelong.admin import queries
from erelong.model import bounds
from erelong.testing import local_stack

SENDER = "hello@example.com"


@pytest.fixture
def stack():
    with local_stack(parameters={"MailSender": SENDER}) as running:
        yield running


def message(**headers):
    mail = EmailMessage()
    for name, value in {"To": "Zoë <zoe@example.com>", "Subject": "Grüße", **headers}.items():
        mail[name] = value
    mail.set_content("Olá, 世界")
    return mail


def test_mail_is_delivered_later_whole_and_with_its_bcc_hidden(stack, faults):
    mail = message(Bcc="boss@example.com")
    mail.add_attachment(
        bytes(range(256)) * 400, maintype="application", subtype="pdf", filename="a.pdf"
    )
    handle = erelong.deliver_later(mail, delay=timedelta(minutes=30))
    stack.travel(timedelta(minutes=29))
    assert stack.mail == []
    stack.travel(60)
    [sent] = stack.mail
    assert (sent["From"], sent["Subject"], sent["Bcc"]) == (SENDER, "Grüße", None)
    assert sent.get_body().get_content().strip() == "Olá, 世界"
    assert next(sent.iter_attachments()).get_content() == bytes(range(256)) * 400
    [call] = [call for call in faults.calls if call.operation == "SendRawEmail"]
    assert call.params["Destinations"] == ["zoe@example.com", "boss@example.com"]
    assert (handle.status().state, mail["Bcc"]) == ("succeeded", "boss@example.com")


def test_an_app_with_the_enqueue_policy_can_deliver_now(stack):
    with stack.acting_as("EnqueuePolicy"):
        assert erelong.deliver_now(message(From=f"Shop <{SENDER}>"))
    assert len(stack.mail) == 1


@pytest.mark.parametrize(
    ("mail", "says"),
    [
        (message(From="other@example.com"), "MailSender"),
        (message(To=""), "1 to 50"),
        (message(To="nobody"), "name@domain"),
        (message(Cc="zoe@exämple.com"), "Punycode"),
        ("Hello", "EmailMessage"),
    ],
)
def test_mail_that_ses_would_refuse_is_refused_at_the_call(stack, mail, says):
    with pytest.raises(erelong.InvalidJob, match=says):
        erelong.deliver_later(mail)


def test_mail_is_off_until_there_is_a_sender():
    with local_stack() as stack:
        with pytest.raises(erelong.NotConfigured, match="MailSender"):
            erelong.deliver_later(message())
        assert "ses:" not in str(stack.template.of_type("AWS::IAM::ManagedPolicy"))


def test_the_mail_job_cannot_be_enqueued_over_http(stack):
    body = '{"job": "erelong.DeliverMail", "data": {"raw": "", "recipients": ["a@example.com"]}}'
    assert stack.request("POST", "/jobs", body).status == 422
    assert stack.ledger.records() == []


def test_a_first_message_that_outruns_its_record_still_runs_its_job(jobs, monkeypatch):
    class Plain(erelong.Job):
        def perform(self): ...

    def after_the_consumer(write):
        return SimpleNamespace(result=lambda: (jobs.perform_enqueued(), write()))

    monkeypatch.setattr("erelong.util.threads.spawn", after_the_consumer)
    handles = [Plain().enqueue(), erelong.deliver_later(message(From=SENDER))]
    jobs.perform_enqueued()
    assert [handle.status().state for handle in handles] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("says", "shortest", "longest"),
    [("Maximum sending rate exceeded.", 5, 10), ("Daily message quota exceeded.", 1800, 3600)],
)
def test_throttling_is_a_snooze_and_never_a_runaway(stack, monkeypatch, says, shortest, longest):
    def throttle(call, proceed):
        if call.operation == "SendRawEmail":
            raise call.refusal("Throttling", says)
        return proceed()

    monkeypatch.setattr(bounds, "MAX_SNOOZES", 2)
    stack.gate.middleware.insert(0, throttle)
    handle = erelong.deliver_later(message())
    stack.drain()
    status = handle.status()
    assert shortest <= (status.available_at - status.enqueued_at).total_seconds() <= longest + 1
    stack.travel(5 * longest)
    status = handle.status()
    assert (status.state, status.attempts, status.errors) == ("scheduled", 0, [])
    assert queries.find(handle.id).snoozes > 2
    stack.gate.middleware.remove(throttle)
    stack.travel(timedelta(minutes=61))
    assert (handle.status().state, handle.status().attempts, len(stack.mail)) == ("succeeded", 1, 1)
