"""`python -m benchmarks [ROW ...]` prints the tables of docs/performance.md."""

import os
import platform
import sys
from itertools import chain

from benchmarks import report
from benchmarks.rig import rig
from benchmarks.rows import (
    bill,
    consume,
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


def main(wanted: list[str]) -> None:
    names = [name for rows in TABLES.values() for name in rows]
    for name in set(wanted).difference(names):
        sys.exit(f"There is no row {name!r}. The rows are: {', '.join(names)}.")
    print(
        f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores, "
        f"load average {os.getloadavg()[0]:.2f} at the start.\n"
    )
    with rig() as ready:
        for heading, rows in TABLES.items():
            if chosen := [run for name, run in rows.items() if name in (wanted or names)]:
                report.table(heading, chain.from_iterable(run(ready) for run in chosen))


if __name__ == "__main__":
    main(sys.argv[1:])
