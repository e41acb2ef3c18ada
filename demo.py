"""`make demo`: five jobs' lives, through the real handlers on a local stack."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import erelong
from erelong.dev.narrator import Narrator, narrating
from erelong.execution import registry
from erelong.testing import LocalStack, local_stack

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE / "functions"))
registry.load("jobs")

from jobs.app import USERS, User, accounting, send_mail  # noqa: E402


class Onboard(erelong.Job):
    """A durable job: no process exists while it sleeps or waits."""

    user: User

    def perform(self) -> None:
        erelong.step("tips", lambda: send_mail(self.user, "Three tips", "Here they are."))
        erelong.sleep("settle in", timedelta(days=3))
        by = erelong.wait_for("approval", returns=str, timeout=timedelta(days=7))
        erelong.step("approved", lambda: send_mail(self.user, f"Approved by {by}", "Enjoy."))


def post(stack: LocalStack, heading: str, name: str) -> erelong.Handle:
    """Give one of the API Gateway events in events/ to the producer function."""
    event = json.loads((HERE / "events" / f"{name}.json").read_text())
    print(f"\n{heading}\nPOST /jobs {event['body']}")
    reply = stack.functions.invoke("Producer", event)
    if reply["statusCode"] != 202:
        sys.exit(f"The producer answered {reply['statusCode']}: {reply['body']}")
    return erelong.find(json.loads(reply["body"])["id"])


def travel(stack: LocalStack, duration: timedelta) -> None:
    print(f"The clock moves on by {duration}.")
    stack.travel(duration)


def main() -> None:
    with (
        local_stack(parameters={"MailSender": "hello@example.com"}) as stack,
        narrating(stack, Narrator(tracebacks=False)),
    ):
        post(stack, "1. At once", "post-now")
        stack.drain()

        post(stack, "2. After 5 minutes, by SQS", "post-in-5-minutes")
        travel(stack, timedelta(minutes=5))

        post(stack, "3. After 30 days, by Step Functions", "post-in-30-days")
        travel(stack, timedelta(days=30))

        accounting.up = False
        invoice = post(stack, "4. With a service down: retries, a death, an alert", "post-invoice")
        travel(stack, timedelta(minutes=2))

        print("\n5. The service is back, and the dead job is redriven")
        accounting.up = True
        erelong.redrive(invoice.id)
        stack.drain()

        print("\n6. A durable job: a mail, three days' sleep, an approval and another mail")
        onboarding = Onboard(user=USERS[1]).enqueue()
        travel(stack, timedelta(days=4))
        print('handle.signal("approval", "Bo")')
        onboarding.signal("approval", "Bo")
        stack.drain()

        print(f"\nMails sent: {len(stack.mail)}. Alerts: {len(stack.alerts)}.")


if __name__ == "__main__":
    main()
