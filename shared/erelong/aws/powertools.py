"""Powertools' parts, which are slow to import and so are imported at their first use.

All are imported through this module. If two threads import different parts of Powertools at once,
each can find the other's module only partly initialized, and fail.
"""

from aws_lambda_powertools.logging.formatter import THREAD_LOCAL_KEYS, LambdaPowertoolsFormatter
from aws_lambda_powertools.metrics.provider.cloudwatch_emf.cloudwatch import (
    AmazonCloudWatchEMFProvider,
)

__all__ = ["THREAD_LOCAL_KEYS", "AmazonCloudWatchEMFProvider", "LambdaPowertoolsFormatter"]
