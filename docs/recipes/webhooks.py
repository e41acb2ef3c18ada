import email.utils
from datetime import UTC

import httpx

import erelong
from erelong import InOrder, Job

LONGEST_WAIT = 6 * 3600


class Webhook(Job, order=InOrder(key="customer"), tenant="customer", max_attempts=20, timeout=30):
    customer: int
    url: str
    event: dict[str, str]

    def perform(self) -> None:
        headers = {"Webhook-Id": erelong.current_job().id}  # the same at every attempt
        answer = httpx.post(self.url, json=self.event, headers=headers, timeout=10)
        if answer.is_success:
            return
        if answer.status_code == 410:
            raise erelong.Discard("The endpoint is gone.")
        if wait := retry_after(answer.headers.get("Retry-After", "")):
            raise erelong.Retry(after=wait)
        raise ConnectionError(f"The endpoint answered {answer.status_code}.")


def retry_after(header: str) -> float | None:
    """The header holds seconds or a date. None leaves the wait to the class's back-off."""
    try:
        if header.isdigit():
            seconds = float(header)
        else:
            date = email.utils.parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - erelong.now()).total_seconds()
    except ValueError:
        return None
    return min(seconds, LONGEST_WAIT) if seconds > 0 else None
