"""The real handlers and ledger conditions, run under faults in simulated time.

`episode` is one seeded run. `kernel` interleaves its processes, `weather` picks its faults, and
`network` injects them between `erelong.aws` and the fakes (`dynamodb`, `sqs`, `others`, `lambdas`,
`ticks`). `producers` and `operators` use the public API, and `deploys` change the job classes.
`jobs` write what they see in the `journal`, and `promises` and `liveness` judge it. `breakages`
prove that they can fail.

To add a feature, write a file in `features/` that ends in a `Feature` (see `feature.py`), and name
it in `features/__init__.py`. `python -m simulation --only NAME` then soaks it alone.
"""
