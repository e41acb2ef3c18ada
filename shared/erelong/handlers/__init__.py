"""The Lambda handlers. Each parses its event, calls a service and replies."""

from erelong.aws import secrets
from erelong.execution import registry

# Not sooner: a secret that cannot be read must not stop the alerts or the sweeper.
registry.before_load.append(secrets.load)
