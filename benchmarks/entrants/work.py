"""What every entrant's job does, and how a Lambda handler is called. It imports next to nothing."""

import os
import time

TEXT = "x" * 175  # with the number and the names, 200 bytes of JSON

done: list[int] = []
_journal = os.environ.get("BENCH_JOURNAL")  # where a worker's processes note what they finish


def answer(number: int) -> int:
    """A step's work."""
    done.append(number)
    return number


def work(number: int, milliseconds: int) -> None:
    if milliseconds:
        time.sleep(milliseconds / 1000)
    done.append(number)
    if _journal:
        with open(_journal, "a") as journal:  # noqa: PTH123 - pathlib would be in the cold start
            journal.write(f"{number} {time.time()}\n")


class Context:
    aws_request_id = "00000000-0000-0000-0000-000000000000"
    function_name = "consumer"
    memory_limit_in_mb = 1024
    invoked_function_arn = "arn:aws:lambda:us-east-1:123456789012:function:consumer"

    def get_remaining_time_in_millis(self) -> int:
        return 300_000


def sqs_event(messages: list[dict[str, str]]) -> dict[str, object]:
    records = [
        {
            "messageId": message["MessageId"],
            "receiptHandle": message["MessageId"],
            "body": message["Body"],
            "md5OfBody": message.get("MD5OfBody", ""),
            "attributes": {"ApproximateReceiveCount": "1"},
            "messageAttributes": {},
            "eventSource": "aws:sqs",
            "eventSourceARN": f"arn:aws:sqs:us-east-1:123456789012:{message['queue']}",
            "awsRegion": "us-east-1",
        }
        for message in messages
    ]
    return {"Records": records}


def peak_megabytes() -> float:
    """From /proc, since `ru_maxrss` counts the process that this one was forked from."""
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))
