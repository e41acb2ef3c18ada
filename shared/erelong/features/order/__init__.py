"""`order=InOrder(...)`: the jobs of one key run one at a time, in the order enqueued."""
