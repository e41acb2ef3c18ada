"""Local stacks on edited copies of template.yaml."""

from erelong.testing import local_stack
from erelong.util.paths import packaged_project

TEMPLATE = packaged_project() / "template.yaml"

# Every option on, and every figure changed.
ALL_ON = {
    "JobsPackage": "jobs,shop.jobs",
    "FunctionTimeout": "900",
    "MemorySize": "3008",
    "JobsAtOnce": "1",
    "RecurringJobs": "disabled",
    "AlertEmail": "ops@example.com",
    "MailSender": "shop@example.com",
    "SubnetIds": "subnet-0a1b2c3d, subnet-1a1b2c3d",
    "SecurityGroupIds": "sg-0a1b2c3d",
    "SecretArns": "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbC123,"
    "arn:aws:ssm:us-east-1:123456789012:parameter/app/key",
    "ExtraPolicyArn": "arn:aws:iam::123456789012:policy/extra",
    "LogRetentionDays": "7",
}
EVERY_SETTING = """
stack = "shop"
region = "us-east-1"
env = { DATABASE_HOST = "db.internal", DEBUG = false }
secrets.KEY = "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbC123#password"
secrets.TOKEN = "arn:aws:ssm:us-east-1:123456789012:parameter/app/key"
rights = [{ actions = ["s3:GetObject"], resources = ["arn:aws:s3:::uploads/*"] }]
policies = ["arn:aws:iam::123456789012:policy/extra"]
vpc = { subnets = ["subnet-0a1b2c3d"], security_groups = ["sg-0a1b2c3d"] }
architecture = "x86_64"
memory = 2048
timeout = 450
jobs_at_once = 5
alerts = ["ops@example.com", "dev@example.com", "https://pager.example.com/hook"]
mail_sender = "shop@example.com"
recurring = false
retention_days = 90
log_retention_days = 7
queues.heavy = { memory = 8192, timeout = 1800, jobs_at_once = 1, concurrency = 2 }
queues.high = { timeout = 30 }
queues.low = { worker_only = true }
queues.bulk-mail = {}
triggers.uploads = { job = "Report", queue = "heavy", pattern = { source = ["aws.s3"] } }
triggers.orders = { job = "Report", bus = "shop", pattern = { source = ["shop"] } }
"""


def edited(folder, *replacements):
    """A copy in `folder`, with the first match of each (old, new) replaced."""
    text = TEMPLATE.read_text()
    for old, new in replacements:
        assert old in text, f"template.yaml no longer has {old!r}"
        text = text.replace(old, new, 1)
    (folder / "functions").symlink_to(TEMPLATE.parent / "functions")
    (folder / "template.yaml").write_text(text)
    return folder / "template.yaml"


def stack_with(folder, *replacements, **options):
    return local_stack(template_path=edited(folder, *replacements), **options)


def resources(text):
    """The replacement that adds resources."""
    return "\nResources:\n", f"\nResources:\n{text}\n"
