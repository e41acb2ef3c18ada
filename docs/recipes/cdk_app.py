"""A CDK app that deploys Erelong's template, and lets another stack's role enqueue."""

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from aws_cdk.cloudformation_include import CfnInclude

app = cdk.App()

jobs = cdk.Stack(app, "Jobs", stack_name="acme-jobs")
template = CfnInclude(jobs, "Erelong", template_file="erelong.json")

web = cdk.Stack(app, "Web")
role = iam.Role(web, "Role", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com"))
policy_arn = template.get_resource("EnqueuePolicy").ref
role.add_managed_policy(iam.ManagedPolicy.from_managed_policy_arn(web, "Enqueue", policy_arn))

app.synth()
