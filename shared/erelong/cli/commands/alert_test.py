"""`erelong alert-test`."""

from erelong.admin.doctor import send_test_alert
from erelong.cli import mistakes, options, reports
from erelong.cli.app import app
from erelong.cli.stacks import on_stack


@app.command()
@on_stack
def alert_test(as_json: options.AsJson = False) -> None:
    """Send a test alert to the topic and to every chat, from this machine."""
    reports.report(send_test_alert(mistakes.remedy), as_json=as_json)
