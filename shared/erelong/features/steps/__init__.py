"""Durable jobs: steps, cursors, sleeps, signals and children."""
