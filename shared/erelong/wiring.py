"""The features, in the order that the engine calls them."""

from erelong.engine import extensions
from erelong.features.concurrency.feature import Concurrency
from erelong.features.debounce.feature import Debouncing
from erelong.features.order.feature import Order
from erelong.features.rate_limit.feature import RateLimit
from erelong.features.schedules.feature import Schedules
from erelong.features.schedules.recurring import Recurring
from erelong.features.steps.feature import Steps
from erelong.features.tags import Tags
from erelong.features.unique import Unique
from erelong.features.workflows.feature import Workflows

extensions.features[:] = [
    Schedules(),  # first, so that a tick that is called off takes no slot and no turn
    Unique(),
    Workflows(),
    Steps(),
    Debouncing(),  # before Order, which puts the job that it makes in a line
    Order(),  # before the limits, so that only a job whose turn it is takes a slot
    Concurrency(),
    RateLimit(),  # after Concurrency, so that a start is counted only for a job that has its slot
    Tags(),  # after those that decide how long a record and so its tags last
    Recurring(),
]
