"""Time, threads, ids and text. Nothing here knows about jobs."""
