"""Every stated limit. docs/limits.md lists them for users."""

from erelong.util.clock import DAY, MINUTE

KIB = 1024
MIB = 1024 * KIB

MAX_ARGUMENT_BYTES = 32 * MIB
MAX_RESULT_BYTES = MAX_ARGUMENT_BYTES
INLINE_ARGUMENT_BYTES = 32 * KIB  # larger arguments are never in a record, and go when the job ends
# Above these an S3 object costs less than the ledger, which writes arguments three times or more.
CHEAP_ARGUMENT_BYTES = 3 * KIB
CHEAP_RESULT_BYTES = 6 * KIB
MAX_NESTING = 100
MAX_WAIT = 36_525 * DAY
MAX_ATTEMPTS = 10_000
MAX_KEY_LENGTH = 1024
MAX_TAGS = 20
MAX_TAG_LENGTH = 200
MAX_CONTEXT_BYTES = 8 * KIB
MAX_BATCH_JOBS = 1_000_000
MAX_CHAIN_LINKS = 10_000
MAX_SLOTS = 1000
MAX_STEPS = 25_000  # of one job, with its sleeps, signals and runs
MAX_STEP_NAME_LENGTH = 200  # of a sleep, a signal or a run
MAX_CHILDREN = 100_000  # in one `run_all`
MAX_SIGNALS = 500  # that a job has not taken
SIGNAL_KEYS_KEPT = 1000

# Lambda takes an event of 6 MiB. It holds the body as a JSON string, where escapes can double it.
MAX_HTTP_BODY_BYTES = 3_000_000
MAX_HTTP_BATCH = 1000

# With inline arguments and context, these keep a record well below DynamoDB's 400 KB.
INLINE_RESULT_BYTES = 64 * KIB  # a larger result is never in a record
MAX_PROGRESS_BYTES = 64 * KIB
MAX_MAILBOX_BYTES = 88 * KIB
MAX_WAITS_BYTES = 32 * KIB  # of a job's runs and waits that have begun and not ended
MAX_ERRORS_BYTES = 128 * KIB
MAX_ERROR_MESSAGE_BYTES = 2 * KIB
MAX_TRACEBACK_BYTES = 8 * KIB

MAX_SNOOZES = 1000
MAX_DEPTH = 1000  # jobs enqueueing jobs
MAX_BOUNCES = 5  # trips through the dead-letter queue without being run
MAX_HOOK_TRIES = 3

MAX_SQS_DELAY = 15 * MINUTE
UNKNOWN_JOB_GRACE = 15 * MINUTE
RETENTION = 15 * DAY  # unless the stack sets its own. It is longer than SQS keeps a message
SHORTEST_RETENTION = DAY
LONG_RETENTION = 400 * DAY  # of what must outlast other jobs: a batch's members, a flow's key
