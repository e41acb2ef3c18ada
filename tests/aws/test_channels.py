import logging

import apprise
import boto3
import pytest

from erelong import ServiceError
from erelong.admin import loopback
from erelong.aws import channels
from erelong.model.ports import Alert


@pytest.mark.parametrize("status", [200, 500])
def test_an_alert_url_is_not_logged_and_the_users_own_apprise_still_is(
    stack, caplog, monkeypatch, status
):
    monkeypatch.setenv("no_proxy", "*")
    asked = []

    def answer(request):
        asked.append(request.target)
        logging.getLogger("apprise").warning("from another thread")
        return loopback.Reply(status, {}, b"")

    with loopback.running(server := loopback.Server(0, answer)):
        address = server.url.replace("http", "json")
        for name, url in {"ops": f"{address}/secret-token", "odd": "no://secret-token"}.items():
            boto3.client("ssm").put_parameter(
                Name=f"/erelong/local/alerts/{name}", Value=url, Type="SecureString"
            )
        for name in ("apprise", "urllib3"):
            caplog.set_level(logging.DEBUG, name)
        assert channels.unusable_chats("local") == ["odd"]
        refused = None
        try:
            channels.chats("local")["ops"](Alert("Dead", "It died.", "Job", "default"))
        except ServiceError as error:
            refused = error
        assert (asked, bool(refused)) == (["/secret-token"], status == 500)
        assert caplog.messages == ["from another thread"]

        apprise.Apprise(f"{address}/own").notify("Hello")
    assert any("/own" in line.getMessage() for line in caplog.records if line.name == "apprise")
