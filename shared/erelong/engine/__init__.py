"""A plain job's whole life: enqueueing it, running it, and recovering it when that fails."""
