"""`rate_limit=Rate(...)`: at most so many jobs start in a period."""
