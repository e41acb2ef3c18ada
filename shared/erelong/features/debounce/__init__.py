"""`debounce=Debounce(...)`: a burst of enqueues makes one run, with the latest arguments."""
