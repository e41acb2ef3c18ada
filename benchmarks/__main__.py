"""`python -m benchmarks [--full] [ROW ...]` prints the tables of docs/performance.md."""

import argparse
import os
import platform
from itertools import chain

from benchmarks import report
from benchmarks.rig import rig
from benchmarks.rows import (
    bill,
    consume,
    django,
    durable,
    enqueue,
    features,
    interfaces,
    limits,
    order,
    waits,
    workers,
)

TABLES = {
    report.BESIDE: {
        "bulk": enqueue.bulk,
        "single": enqueue.single,
        "warm": consume.warm,
        "cold": consume.cold,
        "django": django.cold,
        "workers": workers.drain,
        "steps": durable.steps,
    },
    bill.BUDGET_HEADING: {"budgets": bill.budgets},
    interfaces.HEADING: {"interfaces": interfaces.sizes},
    interfaces.START_HEADING: {"starts": interfaces.starts},
    features.HEADING: {"features": features.features},
    limits.HEADING: {
        "limit-1": limits.limit_of_one,
        "limit-10": limits.limit_of_ten,
        "limit-100": limits.limit_of_hundred,
        "rate-12000": limits.fast_rate,
    },
    waits.HEADING: {"waits": waits.tomorrow, "shared-waits": waits.in_memory, "quota": waits.quota},
    order.HEADING: {"order": order.one_key, "keys": order.many_keys, "debounce": order.burst},
    features.LARGE_HEADING: {"large": features.large},
    bill.BUSY_HEADING: {"bill": bill.million},
    bill.TYPICAL_HEADING: {"typical": bill.typical},
    bill.IDLE_HEADING: {"idle": bill.idle},
}


def main() -> None:
    names = [name for rows in TABLES.values() for name in rows]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: {', '.join(names)}")
    parser.add_argument("--full", action="store_true", help="the largest sizes, and more rounds")
    options = parser.parse_args()
    for name in set(options.rows).difference(names):
        parser.error(f"There is no row {name!r}. The rows are: {', '.join(names)}.")
    print(
        f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores, "
        f"load average {os.getloadavg()[0]:.2f} at the start.\n"
    )
    with rig(full=options.full) as ready:
        for heading, rows in TABLES.items():
            if chosen := [run for name, run in rows.items() if name in (options.rows or names)]:
                report.table(heading, chain.from_iterable(run(ready) for run in chosen))


if __name__ == "__main__":
    main()
