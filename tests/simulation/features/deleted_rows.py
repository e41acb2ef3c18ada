"""The application deletes a row that waiting jobs were given, and that their key reads."""

from dataclasses import dataclass

import erelong
from erelong import Limit
from erelong.util.clock import MINUTE, SECOND
from simulation import jobs
from simulation.feature import Feature
from simulation.jobs import Plain


@dataclass(frozen=True)
class Account:
    id: int


def _find(key):
    return None if ("deleted", int(key)) in jobs.world.state else Account(int(key))


erelong.register_locator(Account, _find, app="simulation")


class Statement(
    Plain,
    concurrency=Limit(1, key=lambda job: job.account.id),
    discard_on=erelong.RecordNotFound,
):
    account: Account


def backlog(producers, at):
    world, tickets = producers.world, producers.backlog(at, [Statement])
    account = Account(tickets[0].arguments["number"])
    for ticket in tickets:
        ticket.arguments["account"] = account

    def delete():
        world.weather.injected["row deleted"] += 1
        world.kernel.note("row deleted", account)
        world.state["deleted", account.id] = True
        for ticket in tickets:
            ticket.unloadable = True

    world.kernel.after(at + world.kernel.between(SECOND // 2, MINUTE), delete)


FEATURE = Feature(ways=(backlog,))
