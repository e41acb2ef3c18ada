"""`erelong doctor`."""

from erelong.admin.doctor import examine
from erelong.cli import mistakes, options, reports
from erelong.cli.app import app
from erelong.cli.stacks import on_stack


@app.command()
@on_stack
def doctor(as_json: options.AsJson = False) -> None:
    """Check credentials, resources, quotas and alert channels, and say how to mend each."""
    reports.report(examine(mistakes.remedy), as_json=as_json)
