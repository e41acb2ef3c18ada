"""From a job object to a stored record and its first message."""
