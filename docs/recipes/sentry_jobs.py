import sentry_sdk

import erelong


@erelong.on("enqueue")
def carry_trace(job):
    return {"sentry-trace": sentry_sdk.get_traceparent(), "baggage": sentry_sdk.get_baggage()}


@erelong.on("around")
def trace_attempt(job):
    try:
        with sentry_sdk.isolation_scope():  # jobs run side by side
            sentry_sdk.continue_trace(dict(erelong.current_context()))
            name, attributes = erelong.current_job().job, {"sentry.op": "queue.process"}
            with sentry_sdk.start_span(name=name, attributes=attributes, parent_span=None) as span:
                try:
                    yield
                except (erelong.Snooze, erelong.Suspend):
                    span.end()  # a wait is not an error
                    raise
    finally:
        sentry_sdk.flush(timeout=2)  # Lambda freezes the process when the handler returns


@erelong.on("error")
def report_error(job, error):
    now = erelong.current_job()
    tags = {"job": now.job, "job_id": now.id, "attempt": now.attempt}
    sentry_sdk.capture_exception(error, tags=tags)
    if isinstance(error, erelong.JobTimeout) or job is None:  # `around` will not flush these
        sentry_sdk.flush(timeout=1)
