"""`concurrency=Limit(...)`: at most so many jobs run at once."""
