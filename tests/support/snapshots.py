"""All that a local stack holds, as JSON. Every release can run this, so it imports none."""

import boto3

QUEUES = ("default", "low", None)


def take(stack):
    s3, states, bucket = *map(boto3.client, ("s3", "stepfunctions")), stack.settings["bucket"]
    started = states.list_executions(stateMachineArn=stack.settings["timer"])["executions"]
    return {
        "items": boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Items"],
        "messages": [[q, m.body] for q in QUEUES for m in stack.poller(q).queue._messages],
        "inputs": [
            states.describe_execution(executionArn=one["executionArn"])["input"] for one in started
        ],
        "blobs": [
            [one["Key"], s3.get_object(Bucket=bucket, Key=one["Key"])["Body"].read().decode()]
            for one in s3.list_objects_v2(Bucket=bucket).get("Contents", ())
        ],
    }


def restore(stack, snapshot):
    dynamodb, sqs, s3, states = map(boto3.client, ("dynamodb", "sqs", "s3", "stepfunctions"))
    for item in snapshot["items"]:
        dynamodb.put_item(TableName=stack.settings["table"], Item=item)
    for key, text in snapshot["blobs"]:
        s3.put_object(Bucket=stack.settings["bucket"], Key=key, Body=text)
    for queue, body in snapshot["messages"]:
        sqs.send_message(QueueUrl=stack.queue_url(queue), MessageBody=body)
    for text in snapshot["inputs"]:
        states.start_execution(stateMachineArn=stack.settings["timer"], input=text)
