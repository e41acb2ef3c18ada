"""Dead jobs, their alerts, and the search for work whose message was lost."""
