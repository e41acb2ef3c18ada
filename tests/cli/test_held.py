import pytest

from erelong import Fail, Job, enqueue_all
from erelong.execution.ordering import InOrder
from terminal import Terminal

ran = []


class Hook(Job, order=InOrder(key="customer")):
    customer: str
    n: int

    def perform(self):
        if self.n == 0:
            raise Fail("no")
        ran.append((self.customer, self.n))


@pytest.fixture
def cli(stack):
    ran.clear()
    return Terminal(stack)


def test_held_keys_are_listed_longest_first_and_can_be_let_go(cli, stack):
    short = enqueue_all(Hook(customer="ann", n=n) for n in range(2))
    long = enqueue_all(Hook(customer="bob", n=n) for n in range(21))
    stack.drain()
    keys = [(key["job"]["id"], key["behind"]) for key in cli.json("held")["keys"]]
    assert keys == [(long[0].id, 20), (short[0].id, 1)]
    assert cli("held").stdout.splitlines()[1].split()[:3] == [long[0].id, "Hook", "20"]
    assert "Raise --limit" in cli("held", "--limit", 1).stderr

    shown = cli("show", long[5].id).stdout
    assert "waits for an earlier job with the same key" in shown
    assert long[0].id in shown
    assert "only a dead job" in cli("skip", long[5].id, code=1).stderr

    cli("skip", long[0].id)
    cli("cancel", short[0].id)
    stack.drain()
    assert sorted(ran) == [("ann", 1), *(("bob", n) for n in range(1, 21))]
    assert (long[0].status().state, short[0].status().state) == ("dead", "cancelled")
    assert "No key is held up" in cli("held").stderr
