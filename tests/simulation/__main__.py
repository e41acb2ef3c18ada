"""The soak: episodes on every core until enough jobs have been through, or one seed's trace."""

import argparse
import functools
import itertools
import multiprocessing
import os
import sys
import time
from collections import Counter

from simulation import episode
from simulation.features import FEATURES

_HEADLINE = ("lost", "early", "overlapping", "repeated")
_ROUND = 20  # episodes for each process between looks at the total


def soak(jobs, first_seed, processes, only):
    run = functools.partial(episode.run, only=only)
    seeds, total = itertools.count(first_seed), 0
    with multiprocessing.Pool(processes) as pool:
        while total < jobs:
            for result in pool.imap(run, list(itertools.islice(seeds, _ROUND * processes))):
                total += result.jobs
                yield result


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m simulation", description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000, help="at least this many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--replay", type=int, metavar="SEED", help="trace this one episode")
    parser.add_argument("--only", choices=FEATURES, help="enqueue only this feature's jobs")
    options = parser.parse_args(arguments)
    began = time.monotonic()
    if options.replay is None:
        results = soak(options.jobs, options.first_seed, options.processes, options.only)
    else:
        results = [
            episode.run(options.replay, functools.partial(print, file=sys.stdout), options.only)
        ]
    totals, faults, violations = Counter(), Counter(), Counter()
    for result in results:
        totals.update(episodes=1, jobs=result.jobs, runs=result.runs)
        faults += result.faults
        violations.update(kind for kind, _ in result.violations)
        for kind, sentence in dict(result.violations).items():
            only = f" --only {options.only}" if options.only else ""
            print(f"--replay {result.seed}{only}: {kind}: {sentence}", flush=True)
    print(f"{_listed(totals.items())} in {time.monotonic() - began:.0f} s")
    print(f"Faults: {_listed(sorted(faults.items()))}")
    headline = [(kind, violations.pop(kind, 0)) for kind in _HEADLINE]
    found = [*headline, *(sorted(violations.items()) or [("other", 0)])]
    print(f"Violations: {_listed(found)}")
    return int(any(count for _, count in found))


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts)


if __name__ == "__main__":
    sys.exit(main())
