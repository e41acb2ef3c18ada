"""A short run of the fault simulation, and proof that it notices when the core is broken."""

from collections import Counter

import pytest

from erelong import Limit
from erelong.util.clock import SECOND
from simulation import __main__ as soak
from simulation import breakages, episode, reserved_slots, weather
from simulation.deploys import Deploys
from simulation.features import FEATURES, alerts, concurrency, cron
from simulation.kernel import Kernel, Process
from simulation.producers import Producers


def test_every_promise_holds_under_every_fault():
    jobs, faults = 0, Counter()
    for seed in range(60):
        result = episode.run(seed)
        assert result.violations == [], f"See: python -m simulation --replay {seed}"
        jobs, faults = jobs + result.jobs, faults + result.faults
        if jobs > 800 and faults.keys() >= weather.FAULTS.keys():
            return
    pytest.fail(f"{jobs} jobs, and no {weather.FAULTS.keys() - faults.keys()}")


def test_a_seed_repeats_exactly():
    first, second = [], []
    assert episode.run(2, first.append) == episode.run(2, second.append)
    assert first == second
    assert len(first) > 500


def test_a_crashed_process_runs_none_of_its_cleanup():
    kernel, reached = Kernel(0), []

    def work():
        try:
            kernel.spawn(lambda: (kernel.block(10), reached.append("other thread")))
            kernel.kill(kernel.process, "crash")
        finally:
            kernel.block(1)  # as every call to AWS begins
            reached.append("finally")

    thread = kernel.spawn(work, Process("doomed", 0, 0))
    assert kernel.run(100)
    kernel.close()
    assert thread.process.ending == "crash"
    assert reached == []


def cases():
    quick = (breakages.claim_without_a_condition, breakages.acknowledge_before_sending)
    listed = {None: breakages.BREAKAGES} | {name: f.breakages for name, f in FEATURES.items()}
    for only, found in listed.items():
        for breakage, noticed in found.items():
            marks = () if breakage in quick else pytest.mark.slow
            yield pytest.param(breakage, noticed, only, marks=marks, id=breakage.__name__)


@pytest.mark.parametrize(("breakage", "noticed", "only"), list(cases()))
def test_a_breakage_is_caught(breakage, noticed, only, monkeypatch):
    breakage(monkeypatch)
    assert any(noticed in dict(episode.run(seed, only=only).violations) for seed in range(100))


@pytest.mark.slow
def test_the_soak_fails_on_a_violation_and_names_its_seed(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        alerts.count_no_deaths(patch)
        seed = str(next(seed for seed in range(20) if episode.run(seed).violations))
        assert soak.main(["--replay", seed]) == 1
    assert f"--replay {seed}: alerts: " in capsys.readouterr().out
    assert soak.main(["--replay", seed]) == 0
    assert "0 lost, 0 early, 0 overlapping, 0 repeated, 0 other" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("slots_are_kept", "new_count", "stalls"),
    [(True, 1, True), (True, 12, False), (False, 1, False)],
)
def test_liveness_catches_the_stall_under_a_lowered_limit(
    slots_are_kept, new_count, stalls, monkeypatch
):
    """With no faults, a deploy changes `Limit(5)` under a backlog."""

    def backlog(producers, _):
        for _ in range(3):
            producers.backlog(0, [concurrency.Wide])
        deploy = producers.world.deploys.deploy
        producers.kernel.after(SECOND, lambda: deploy({concurrency.Wide: changed}, at_once=True))

    changed = {"concurrency": Limit(new_count)}
    monkeypatch.setattr(Producers, "plan", backlog)
    monkeypatch.setattr(Deploys, "_react", lambda *_: None)
    monkeypatch.setattr(cron, "_WITH_DEPLOYS", 0)
    monkeypatch.setattr(weather, "_MILD", 1)
    if slots_are_kept:
        reserved_slots.keep_slots_for_woken_jobs(monkeypatch)
    found = {kind for seed in range(4) for kind, _ in episode.run(seed).violations}
    assert "liveness" in found if stalls else not found
