import email
from email import policy
from email.header import Header
from email.headerregistry import Address, Group
from email.message import EmailMessage
from email.mime.text import MIMEText

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erelong import InvalidJob
from erelong.mail.composing import compose

ANN, BOB, CY = "ann@example.com", "bob@example.com", "cy@example.com"
DATE = "Mon, 04 Jan 2027 10:00:00 +0000"
IDS = " ".join(f"<{'a1' * 40}.{n}@mail.example.com>" for n in range(40))
PROSE = st.text("aZ é世😀,.;:\"'()<>@\\_?", min_size=1, max_size=150).map(
    lambda text: " ".join(text.split()) or "a"
)


def message(**headers):
    mail = EmailMessage()
    for name, value in {"To": ANN, **headers}.items():
        mail[name.replace("_", "-")] = value
    mail.set_content("Hello")
    return mail


def parsed(raw):
    return email.message_from_bytes(raw, policy=policy.default)


def sent(mail):
    raw, _ = compose(mail, "")
    assert raw.isascii()
    assert all(len(line) <= 998 and b"\n" not in line for line in raw.split(b"\r\n"))
    return parsed(raw)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("List-Unsubscribe", f"<mailto:no@example.com>, <https://example.com/{'t0' * 300}>"),
        ("In-Reply-To", f"<{'Ab1' * 40}@mail.example.com>"),
        ("Message-ID", f"<{'Ab1' * 40}@mail.example.com>"),
        ("References", IDS),
        ("X-SES-MESSAGE-TAGS", f"campaign={'x' * 200}"),
        ("Cc", f'"{"Accounts, " * 12}North" <{BOB}>, {CY} (Cy)'),
        ("Return-Path", f"<{'b' * 60}@{'c' * 40}.example.com>"),
    ],
    ids=lambda value: value[:20],
)
def test_an_ascii_header_is_sent_as_it_was_written(name, value):
    lines = dict(sent(message(**{name: value})).raw_items())[name]
    assert lines.replace("\r\n", "") == value


def test_only_the_name_in_a_list_id_is_encoded():
    token = f"<{'news' * 30}.example.com>"
    mail = sent(message(List_Id=f"Café {token}"))
    assert mail["List-Id"] == f"Café {token}"
    assert token in dict(mail.raw_items())["List-Id"]


@given(PROSE, PROSE, PROSE)
def test_any_subject_name_and_file_name_reads_back(subject, name, filename):
    people = (Address(name, addr_spec=ANN), Address("Zoë, B.", addr_spec=BOB))
    mail = message(Subject=subject, To=people, Cc=Group(name, people))
    mail.add_attachment(b"\0", maintype="image", subtype="png", filename=filename)
    got = sent(mail)
    assert (got["Subject"], got["To"].addresses) == (subject, people)
    assert got["Cc"].groups == (Group(name, people),)
    [before], [after] = mail.iter_attachments(), got.iter_attachments()
    assert after.get_filename() == before.get_filename()


@pytest.mark.parametrize(
    ("head", "recipients"),
    [
        (f"To: Team: {ANN}, {BOB};, {CY}", [ANN, BOB, CY]),
        (f"To: undisclosed-recipients:;\nBcc: {BOB}\nBcc: {CY}", [BOB, CY]),
        (f"To: John Q. Public <{ANN}>,", [ANN]),
        (f"To: Zoë <{ANN}>,\n {BOB}\nReturn-Path: <>", [ANN, BOB]),
        (f"Resent-Date: {DATE}\nResent-To: {BOB}\nResent-Bcc: {CY}\nTo: {ANN}", [BOB, CY]),
    ],
)
def test_every_recipient_is_sent_to_and_the_blind_ones_are_hidden(head, recipients):
    raw, found = compose(parsed(f"{head}\n\nHello".encode()), "")
    assert found == recipients
    assert b"Bcc" not in raw


@pytest.mark.parametrize("to", [[ANN, BOB], (ANN, BOB), f"{ANN},, {BOB},"])
def test_a_list_of_addresses_is_written_cleanly(to):
    raw, recipients = compose(message(To=to), "")
    assert recipients == [ANN, BOB]
    assert dict(parsed(raw).raw_items())["To"].split() == [f"{ANN},", BOB]


def test_repeated_recipients_are_merged_and_other_repeats_are_kept():
    mail = parsed(f"To: {ANN}\nX-Tag: a\nTo: Zoë <{BOB}>\nX-Tag: b\n\nHello".encode())
    assert compose(mail, "")[1] == [ANN, BOB]
    assert sent(mail).get_all("To") == [f"{ANN}, Zoë <{BOB}>"]
    assert sent(mail).get_all("X-Tag") == ["a", "b"]


@pytest.mark.parametrize(
    ("mail", "says"),
    [
        (message(To=f"{ANN}; {BOB}"), "commas"),
        (message(To=f"{ANN} {BOB}"), "commas"),
        (message(Bcc=f"<{BOB}> <{CY}>"), "commas"),
        (message(Cc=f"Doe, Bob <{BOB}>"), "name@domain"),
        (message(Reply_To="help@bücher.example"), "Reply-To has"),
        (message(Sender="help@bücher.example"), "Sender has"),
        (message(Return_Path="help@bücher.example"), "Return-Path has"),
        (message(Date="yesterday"), "'Date' is malformed"),
        (parsed(f"To: {ANN}\nno colon\nCc: {BOB}\n\nHello".encode()), "malformed"),
        (message(Resent_To=BOB), "Resent-Date"),
        (message(List_Unsubscribe="<https://example.com/é>"), "List-Unsubscribe"),
        (message(List_Unsubscribe=f"<https://example.com/{'x' * 1000}>"), "998"),
        (parsed(b"To: ann@example.com\nSubject: caf\xe9\n\n"), "not UTF-8"),
        (parsed(b"To: ann@example.com\nSubject: a\nSubject: b\n\n"), "more than one Subject"),
    ],
)
def test_what_cannot_go_out_unchanged_is_refused(mail, says):
    with pytest.raises(InvalidJob, match=says):
        compose(mail, "")


def test_a_line_break_cannot_start_another_header():
    mail = MIMEText("Hello")
    mail["To"], mail["Subject"] = ANN, f"Hi\nBcc: {BOB}"
    with pytest.raises(InvalidJob, match="line break"):
        compose(mail, "")


@pytest.mark.parametrize("cte", [None, "8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("utf-8", "Olá, 世界"),
        ("utf-8", "x" * 2000),
        ("iso-8859-1", "café"),
        ("cp1252", "5 €"),
        ("koi8-r", "Привет"),
        ("shift_jis", "こんにちは"),
        ("euc-jp", "こんにちは"),
        ("iso-2022-jp", "こんにちは"),
        ("gb2312", "你好"),
    ],
    ids=lambda value: value[:11],
)
def test_a_body_keeps_its_text_and_its_charset(charset, text, cte):
    mail = message()
    mail.set_content(text, charset=charset, cte=cte)
    forward = message()
    forward.add_attachment(mail)
    attached = next(sent(forward).iter_attachments()).get_content()
    for got in sent(mail), sent(parsed(mail.as_bytes())), attached:
        assert (got.get_content().strip(), got.get_content_charset()) == (text, charset)


def test_a_binary_attachment_keeps_its_line_ends():
    mail = message()
    mail.add_attachment(b"a\nb\r\n", maintype="application", subtype="x-data", cte="binary")
    assert next(sent(mail).iter_attachments()).get_content() == b"a\nb\r\n"


def test_a_message_parsed_from_a_string_is_sent_as_utf8():
    mail = email.message_from_string(
        f"To: {ANN}\nSubject: Grüße\n\nOlá, 世界", policy=policy.default
    )
    got = sent(mail)
    assert (got["Subject"], got.get_content(), got["MIME-Version"]) == ("Grüße", "Olá, 世界", "1.0")


def test_the_older_mime_classes_are_sent_too():
    mail = MIMEText("Привет", "plain", "koi8-r")
    mail["To"], mail["Subject"] = f"Zoë <{ANN}>", Header("Привет " * 20 + "!", "koi8-r")
    got = sent(mail)
    assert (got["To"], got["Subject"]) == (f"Zoë <{ANN}>", "Привет " * 20 + "!")
    assert got.get_content() == "Привет"


def test_a_signed_part_is_not_touched():
    body = (
        b"--b\r\nContent-Type: text/plain;\r\n\tcharset=utf-8\r\nContent-Transfer-Encoding: 8bit"
        b"\r\n\r\ncaf\xc3\xa9\r\n--b\r\nContent-Type: application/x-sig\r\n\r\nx\r\n--b--\r\n"
    )
    head = b"To: ann@example.com\r\nContent-Type: multipart/signed; boundary=b\r\n\r\n"
    assert compose(parsed(head + body), "")[0].endswith(body)
