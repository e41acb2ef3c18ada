"""From a message to a stored outcome."""
