"""What one feature adds to the simulation. Every part is optional."""

from collections.abc import Callable
from typing import NamedTuple

REMOVED = None  # as a variant: the release has no such class


class Feature(NamedTuple):
    # Subclasses of `jobs.Plain` that any producer may enqueue: alone, in bulk or in a flow.
    kinds: tuple = ()
    # Its own ways to enqueue. Each is `way(producers, at)`, and makes one ticket or more.
    ways: tuple = ()
    # For a class, what a deploy may turn it into: a list of class keywords, or REMOVED.
    variants: dict = {}
    # For the dotted name of a constant in Erelong, the values from which an episode picks one.
    constants: dict = {}
    # `start(world)` runs before the episode. What it keeps goes in `world.state`.
    start: Callable = lambda world: None
    # Each is `check(world)`, and yields a sentence for every breach. Its name names the violation.
    checks: tuple = ()
    # `explains(world, ticket, story)` yields (from, until) for the times at which the feature may
    # keep that job waiting. `liveness` reports any other wait.
    explains: Callable = lambda world, ticket, story: ()
    # For each `breakage(monkeypatch)`, the name of the check that must notice it.
    breakages: dict = {}
