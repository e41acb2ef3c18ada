AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Erelong background jobs

Parameters:
  JobsPackage:
    Description: The package in functions/ that holds the job classes. Separate several by commas.
    Type: String
    Default: jobs
  FunctionTimeout:
    Description: Seconds. A job can have all but ten of them.
    Type: Number
    Default: 300
    AllowedValues: [30, 60, 120, 300, 600, 900, 1800]
  MemorySize:
    Description: Megabytes, for each function.
    Type: Number
    Default: 1024
    MinValue: 256
    MaxValue: 10240
  JobsAtOnce:
    Description: How many of a batch's ten jobs run side by side, on threads.
    Type: Number
    Default: 10
    MinValue: 1
    MaxValue: 10
  RecurringJobs:
    Description: Whether classes with cron= are enqueued. Disable it for staging.
    Type: String
    Default: enabled
    AllowedValues: [enabled, disabled]
  AlertEmail:
    Description: An address to subscribe to the alert topic.
    Type: String
    Default: ""
    AllowedPattern: '([^\s",<>@\\]+@[^\s",<>@\\]+)?'
    ConstraintDescription: one bare address, such as ops@example.com
  MailSender:
    Description: An address verified in SES. Mail is off, and has no rights, until this is set.
    Type: String
    Default: ""
    AllowedPattern: '([^\s",<>@\\]+@[^\s",<>@\\]+)?'
    ConstraintDescription: one bare address, such as shop@example.com
  SubnetIds:
    Description: Private subnets to run the functions in. They need a route to AWS's endpoints.
    Type: CommaDelimitedList
    Default: ""
  SecurityGroupIds:
    Description: The security groups to go with SubnetIds.
    Type: CommaDelimitedList
    Default: ""
  SecretArns:
    Description: The ARNs of the Secrets Manager secrets and SSM parameters that jobs may read.
    Type: CommaDelimitedList
    Default: ""
  ExtraPolicyArn:
    Description: A managed policy with whatever else your jobs need.
    Type: String
    Default: ""
    AllowedPattern: (arn:\S+)?
    ConstraintDescription: the ARN of one managed policy
  LogRetentionDays:
    Description: How long the functions' logs are kept.
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653]

Conditions:
  HasAlertEmail: !Not [!Equals [!Ref AlertEmail, ""]]
  HasMail: !Not [!Equals [!Ref MailSender, ""]]
  HasVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasSecrets: !Not [!Equals [!Join ["", !Ref SecretArns], ""]]
  HasExtraPolicy: !Not [!Equals [!Ref ExtraPolicyArn, ""]]

Mappings:
  # Six times the function's timeout, so that Lambda can retry a throttled batch.
  Timeouts:
    "30": {Visibility: 180}
    "60": {Visibility: 360}
    "120": {Visibility: 720}
    "300": {Visibility: 1800}
    "600": {Visibility: 3600}
    "900": {Visibility: 5400}
    "1800": {Visibility: 10800}

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    CodeUri: functions/
    Layers: [!Ref Library]
    MemorySize: !Ref MemorySize
    Timeout: !Ref FunctionTimeout
    # Lambda would cut retries, snoozes and chains after 16 hops. Erelong stops runaways itself.
    RecursiveLoop: Allow
    VpcConfig: !If
      - HasVpc
      - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
      - !Ref AWS::NoValue
    Environment:
      Variables:
        ERELONG_STACK: !Ref AWS::StackName
        ERELONG_SETTINGS: !GetAtt Settings.Value
        ERELONG_JOBS: !Ref JobsPackage
        ERELONG_FUNCTION_TIMEOUT: !Ref FunctionTimeout
        ERELONG_JOBS_AT_ONCE: !Ref JobsAtOnce
        ERELONG_RECURRING_JOBS: !Ref RecurringJobs
        ERELONG_SECRET_ARNS: !Join [",", !Ref SecretArns]

Resources:
  # Queues. To add one, copy a queue with its mapping and change the name: nothing else lists them.
  # A queue with no mapping is for `erelong work` alone.

  HighQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      QueueName: !Sub ${AWS::StackName}_high
      VisibilityTimeout: !FindInMap [Timeouts, !Ref FunctionTimeout, Visibility]
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5}
  HighMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt HighQueue.Arn
      FunctionName: !Ref Consumer
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 50}

  DefaultQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      QueueName: !Sub ${AWS::StackName}_default
      VisibilityTimeout: !FindInMap [Timeouts, !Ref FunctionTimeout, Visibility]
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5}
  DefaultMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt DefaultQueue.Arn
      FunctionName: !Ref Consumer
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 25}

  LowQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      QueueName: !Sub ${AWS::StackName}_low
      VisibilityTimeout: !FindInMap [Timeouts, !Ref FunctionTimeout, Visibility]
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5}
  LowMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt LowQueue.Arn
      FunctionName: !Ref Consumer
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 5}

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      QueueName: !Sub ${AWS::StackName}-dead-letters
      VisibilityTimeout: !FindInMap [Timeouts, !Ref FunctionTimeout, Visibility]
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
  DeadLetterMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt DeadLetterQueue.Arn
      FunctionName: !Ref Failure
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 2}

  # Storage. Like the queues, it outlives the stack.

  Ledger:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${AWS::StackName}-ledger
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: lane, AttributeType: S}
        - {AttributeName: place, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: lanes
          KeySchema:
            - {AttributeName: lane, KeyType: HASH}
            - {AttributeName: place, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [job, queue, error, tenant]}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      SSESpecification: {SSEEnabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Arguments:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
  ArgumentsOverTls:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Arguments
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Arguments.Arn, !Sub "${Arguments.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  # How a program that knows only ERELONG_STACK finds the rest.
  Settings:
    Type: AWS::SSM::Parameter
    Properties:
      Name: !Sub /erelong/${AWS::StackName}/settings
      Type: String
      Value: !Sub >-
        {"stack": "${AWS::StackName}", "table": "${Ledger}", "bucket": "${Arguments}",
        "timer": "${Timer}", "topic": "${Alerts}", "mail_sender": "${MailSender}",
        "template": 2}

  # Waits longer than SQS's 15 minutes.

  Timer:
    Type: AWS::Serverless::StateMachine
    Properties:
      Role: !GetAtt TimerRole.Arn
      Definition:
        StartAt: Wait
        States:
          Wait: {Type: Wait, TimestampPath: $.at, Next: Wake}
          Wake:
            Type: Task
            Resource: !Sub arn:${AWS::Partition}:states:::sqs:sendMessage
            Parameters: {QueueUrl.$: $.queue, MessageBody.$: $.body}
            Retry:
              - {ErrorEquals: [States.ALL], IntervalSeconds: 2, BackoffRate: 2, MaxAttempts: 8}
            End: true
  TimerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: states.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: timer
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}_*

  # Alerts. Chats and webhooks are SecureString parameters under /erelong/<stack>/alerts/.

  Alerts:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !Ref AlertsKey
  AlertsKey:  # CloudWatch alarms cannot publish to a topic that has AWS's own key
    Type: AWS::KMS::Key
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: kms:*
            Resource: "*"
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
            Resource: "*"
          - Effect: Allow  # whoever in this account may publish to the topic
            Principal: {AWS: "*"}
            Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
            Resource: "*"
            Condition:
              StringEquals:
                kms:CallerAccount: !Ref AWS::AccountId
                kms:ViaService: !Sub sns.${AWS::Region}.amazonaws.com
  AlertsByEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlertEmail
    Properties: {TopicArn: !Ref Alerts, Protocol: email, Endpoint: !Ref AlertEmail}

  # Functions

  Library:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64, WorkingDirectory: .}
    Properties:
      LayerName: !Sub ${AWS::StackName}-library
      ContentUri: shared/
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      Auth: {EnableIamAuthorizer: true, DefaultAuthorizer: AWS_IAM}

  Producer:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-producer  # the CLI enqueues through it, by this name
      Handler: producer.handler
      Role: !GetAtt ProducerRole.Arn
      LoggingConfig: {LogGroup: !Ref ProducerLogs, LogFormat: JSON}
      Timeout: 29
      Events:
        Enqueue:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /jobs}
        EnqueueBatch:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /jobs/batch}
        Status:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/jobs/{id}"}
        Cancel:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/jobs/{id}"}
        Signal:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/jobs/{id}/signals/{name}"}
        List:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /jobs}
        Redrive:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /jobs/redrive}
        Reschedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/jobs/{id}/reschedule"}
        ListSchedules:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /schedules}
        PutSchedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/schedules/{key}"}
        GetSchedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/schedules/{key}"}
        DeleteSchedule:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/schedules/{key}"}
        Describe:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /openapi.json}
  ProducerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref EnqueuePolicy
        - !Ref FunctionPolicy
        - !If [HasExtraPolicy, !Ref ExtraPolicyArn, !Ref AWS::NoValue]
      Policies:
        - PolicyName: producer
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Ledger.Arn}/index/lanes
              - Effect: Allow  # redrive
                Action:
                  - sqs:GetQueueUrl
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:ChangeMessageVisibility
                  - sqs:GetQueueAttributes
                Resource: !GetAtt DeadLetterQueue.Arn
  ProducerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /erelong/${AWS::StackName}/producer
      RetentionInDays: !Ref LogRetentionDays

  Consumer:
    Type: AWS::Serverless::Function
    Properties:
      Handler: consumer.handler
      Role: !GetAtt ConsumerRole.Arn
      LoggingConfig: {LogGroup: !Ref ConsumerLogs, LogFormat: JSON}
  ConsumerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref EnqueuePolicy
        - !Ref ConsumePolicy
        - !Ref FunctionPolicy
        - !If [HasExtraPolicy, !Ref ExtraPolicyArn, !Ref AWS::NoValue]
  ConsumerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /erelong/${AWS::StackName}/consumer
      RetentionInDays: !Ref LogRetentionDays

  Failure:
    Type: AWS::Serverless::Function
    Properties:
      Handler: failure.handler
      Role: !GetAtt FailureRole.Arn
      LoggingConfig: {LogGroup: !Ref FailureLogs, LogFormat: JSON}
  FailureRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref EnqueuePolicy
        - !Ref FunctionPolicy
        - !If [HasExtraPolicy, !Ref ExtraPolicyArn, !Ref AWS::NoValue]
      Policies:
        - PolicyName: failure
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - sqs:GetQueueUrl
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:ChangeMessageVisibility
                  - sqs:GetQueueAttributes
                Resource: !GetAtt DeadLetterQueue.Arn
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Ledger.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Arguments.Arn}/arguments/*
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref Alerts
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/erelong/${AWS::StackName}/alerts
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/erelong/${AWS::StackName}/alerts/*
  FailureLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /erelong/${AWS::StackName}/failure
      RetentionInDays: !Ref LogRetentionDays

  Scheduler:
    Type: AWS::Serverless::Function
    Properties:
      Handler: scheduler.handler
      Role: !GetAtt SchedulerRole.Arn
      LoggingConfig: {LogGroup: !Ref SchedulerLogs, LogFormat: JSON}
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}  # the next tick will do
      Events:
        Tick:
          Type: Schedule
          Properties: {Schedule: "cron(* * * * ? *)"}
  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref EnqueuePolicy
        - !Ref FunctionPolicy
        - !If [HasExtraPolicy, !Ref ExtraPolicyArn, !Ref AWS::NoValue]
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow  # to find the objects whose jobs are gone
                Action: s3:ListBucket
                Resource: !GetAtt Arguments.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Ledger.Arn}/index/lanes
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Ledger.Arn
              - Effect: Allow
                Action:
                  - sqs:GetQueueUrl
                  - sqs:SendMessage
                Resource: !GetAtt DeadLetterQueue.Arn
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref Alerts
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/erelong/${AWS::StackName}/alerts
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/erelong/${AWS::StackName}/alerts/*
  SchedulerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /erelong/${AWS::StackName}/scheduler
      RetentionInDays: !Ref LogRetentionDays

  # Policies. The outputs name those that are for your own apps, workers and operators.

  EnqueuePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Enqueue jobs from Python, read their status and cancel them
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Settings}
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:PutItem
              - dynamodb:BatchWriteItem
              - dynamodb:Query
            Resource: !GetAtt Ledger.Arn
          - Effect: Allow  # a stack's name cannot hold _, so these are all this stack's
            Action:
              - sqs:GetQueueUrl
              - sqs:SendMessage
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}_*
          - Effect: Allow
            Action: states:StartExecution
            Resource: !Ref Timer
          - Effect: Allow
            Action:
              - s3:PutObject
              - s3:DeleteObject
            Resource: !Sub ${Arguments.Arn}/arguments/*
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Arguments.Arn}/arguments/kept/*
          - !If
            - HasMail
            - Effect: Allow
              Action: ses:SendRawEmail
              Resource:
                - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
                - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/*
              Condition: {StringEquals: {"ses:FromAddress": !Ref MailSender}}
            - !Ref AWS::NoValue

  HttpEnqueuePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Enqueue jobs through the HTTP API, read their status and cancel them
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/jobs
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/jobs/batch
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/jobs/*/signals/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/jobs/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/DELETE/jobs/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/jobs/*/reschedule
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/PUT/schedules/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/schedules/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/DELETE/schedules/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/openapi.json

  ConsumePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: With EnqueuePolicy, run jobs, as the consumer and `erelong work` do
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - sqs:ReceiveMessage
              - sqs:DeleteMessage
              - sqs:ChangeMessageVisibility
              - sqs:GetQueueAttributes
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}_*
          - Effect: Allow
            Action:
              - sqs:GetQueueUrl
              - sqs:SendMessage
            Resource: !GetAtt DeadLetterQueue.Arn
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: !GetAtt Ledger.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Arguments.Arn}/arguments/*
          - Effect: Allow  # without it, S3 calls a missing object forbidden
            Action: s3:ListBucket
            Resource: !GetAtt Arguments.Arn
          - Effect: Allow  # to say that a paused queue is running
            Action: sns:Publish
            Resource: !Ref Alerts

  OperatePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: With EnqueuePolicy, use the CLI, the dashboard and every HTTP route
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/*
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub ${Ledger.Arn}/index/lanes
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: !GetAtt Ledger.Arn
          - Effect: Allow
            Action: sqs:GetQueueAttributes
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}_*
          - Effect: Allow
            Action:
              - sqs:GetQueueUrl
              - sqs:ReceiveMessage
              - sqs:DeleteMessage
              - sqs:ChangeMessageVisibility
              - sqs:GetQueueAttributes
            Resource: !GetAtt DeadLetterQueue.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Arguments.Arn}/arguments/*
          - Effect: Allow
            Action:
              - sns:Publish
              - sns:ListSubscriptionsByTopic
            Resource: !Ref Alerts
          - Effect: Allow
            Action: ssm:GetParametersByPath
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/erelong/${AWS::StackName}/alerts
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/erelong/${AWS::StackName}/alerts/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt Producer.Arn
          - Effect: Allow
            Action: states:DescribeStateMachine
            Resource: !Ref Timer
          - Effect: Allow  # AWS cannot limit these to resources
            Action:
              - sqs:ListQueues
              - lambda:ListEventSourceMappings
              - lambda:GetAccountSettings
              - cloudwatch:GetMetricData
              - !If [HasMail, "ses:GetSendQuota", !Ref AWS::NoValue]
            Resource: "*"
          - Effect: Allow  # `erelong doctor` reads how many jobs each consumer runs at once
            Action: lambda:GetFunctionConfiguration
            Resource: [!GetAtt Consumer.Arn]  # add any other consumer
          - Effect: Allow
            Action: lambda:UpdateEventSourceMapping
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:*
            Condition:
              ArnLike:
                lambda:FunctionArn: [!GetAtt Consumer.Arn]  # add any other consumer, to pause it

  FunctionPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What all the functions share
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - logs:CreateLogStream
              - logs:PutLogEvents
            Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/erelong/${AWS::StackName}/*
          - !If
            - HasSecrets
            - Effect: Allow
              Action: ["secretsmanager:GetSecretValue", "ssm:GetParameter"]
              Resource: !Ref SecretArns
            - !Ref AWS::NoValue
          - !If
            - HasVpc
            - Effect: Allow  # Lambda makes these calls itself, and requires "*"
              Action:
                - ec2:CreateNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:DeleteNetworkInterface
                - ec2:AssignPrivateIpAddresses
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
            - !Ref AWS::NoValue

  # Alarms, for what the code cannot report itself.

  DeadLettersStuck:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dead-letter queue is not draining. See Erelong's docs/runbook.md.
      Metrics:  # a message that is handed back again and again is nearly always in flight
        - {Id: letters, Expression: ready + held, ReturnData: true}
        - Id: ready
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateNumberOfMessagesVisible
              Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
            Period: 60
            Stat: Minimum
        - Id: held
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateNumberOfMessagesNotVisible
              Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
            Period: 60
            Stat: Minimum
      EvaluationPeriods: 15
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  OldMessages:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A job has been due for over an hour and has not started. See Erelong's docs/runbook.md.
      Namespace: Erelong
      MetricName: OldestDueJobAge
      Dimensions: [{Name: stack, Value: !Ref "AWS::StackName"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  LedgerThrottled:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB is throttling the ledger. See Erelong's docs/runbook.md.
      Metrics:  # the table's metrics leave out its index
        - {Id: throttles, Expression: SUM(METRICS()), ReturnData: true}
        - Id: writes
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/DynamoDB
              MetricName: WriteThrottleEvents
              Dimensions: [{Name: TableName, Value: !Ref Ledger}]
            Period: 60
            Stat: Sum
        - Id: reads
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/DynamoDB
              MetricName: ReadThrottleEvents
              Dimensions: [{Name: TableName, Value: !Ref Ledger}]
            Period: 60
            Stat: Sum
        - Id: indexWrites
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/DynamoDB
              MetricName: WriteThrottleEvents
              Dimensions:
                - {Name: TableName, Value: !Ref Ledger}
                - {Name: GlobalSecondaryIndexName, Value: lanes}
            Period: 60
            Stat: Sum
        - Id: indexReads
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/DynamoDB
              MetricName: ReadThrottleEvents
              Dimensions:
                - {Name: TableName, Value: !Ref Ledger}
                - {Name: GlobalSecondaryIndexName, Value: lanes}
            Period: 60
            Stat: Sum
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  ProducerErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The producer function is failing. See Erelong's docs/runbook.md.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Producer}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  ConsumerErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The consumer function is failing. See Erelong's docs/runbook.md.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Consumer}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  FailureErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The failure function is failing. See Erelong's docs/runbook.md.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Failure}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  SchedulerErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The scheduler function is failing. See Erelong's docs/runbook.md.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Scheduler}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  ApiErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The HTTP API is answering with server errors. See Erelong's docs/runbook.md.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  TimersFailed:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A long wait could not wake its job. See Erelong's docs/runbook.md.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref Timer}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]
  SchedulerSilent:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The scheduler has not run for 15 minutes. See Erelong's docs/runbook.md.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref Scheduler}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 20}  # a new stack has no data yet
      AlarmActions: [!Ref Alerts]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "x": 0, "y": 0, "width": 12, "height": 6, "properties": {
            "title": "Outcomes", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["Erelong", "Succeeded", "stack", "${AWS::StackName}"],
              ["Erelong", "Retried", "stack", "${AWS::StackName}"],
              ["Erelong", "Snoozed", "stack", "${AWS::StackName}"],
              ["Erelong", "Suspended", "stack", "${AWS::StackName}"],
              ["Erelong", "Discarded", "stack", "${AWS::StackName}"],
              ["Erelong", "Dead", "stack", "${AWS::StackName}"]]}},
          {"type": "metric", "x": 12, "y": 0, "width": 12, "height": 6, "properties": {
            "title": "Duration and lateness, p95 in ms", "region": "${AWS::Region}", "stat": "p95", "period": 60,
            "metrics": [
              ["Erelong", "Duration", "stack", "${AWS::StackName}"],
              ["Erelong", "Lateness", "stack", "${AWS::StackName}"]]}},
          {"type": "metric", "x": 0, "y": 6, "width": 12, "height": 6, "properties": {
            "title": "Messages ready", "region": "${AWS::Region}", "stat": "Maximum", "period": 60,
            "metrics": [
              [{"expression": "SEARCH('{AWS/SQS,QueueName} MetricName=\"ApproximateNumberOfMessagesVisible\" ${AWS::StackName}', 'Maximum', 60)"}]]}},
          {"type": "metric", "x": 12, "y": 6, "width": 12, "height": 6, "properties": {
            "title": "Oldest due job, in seconds", "region": "${AWS::Region}", "stat": "Maximum", "period": 60,
            "metrics": [
              ["Erelong", "OldestDueJobAge", "stack", "${AWS::StackName}"]]}},
          {"type": "metric", "x": 0, "y": 12, "width": 12, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${Producer}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Consumer}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Failure}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Scheduler}"]]}},
          {"type": "metric", "x": 12, "y": 12, "width": 12, "height": 6, "properties": {
            "title": "Throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${Producer}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Consumer}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Failure}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Scheduler}"]]}}
        ]}

Outputs:
  ApiUrl:
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  EnqueuePolicyArn:
    Description: For an app that enqueues from Python
    Value: !Ref EnqueuePolicy
  HttpEnqueuePolicyArn:
    Description: For an app that enqueues through the HTTP API
    Value: !Ref HttpEnqueuePolicy
  ConsumePolicyArn:
    Description: For `erelong work`, together with EnqueuePolicyArn
    Value: !Ref ConsumePolicy
  OperatePolicyArn:
    Description: For operators, together with EnqueuePolicyArn
    Value: !Ref OperatePolicy
  AlertTopicArn:
    Value: !Ref Alerts
  QueueUrlPrefix:
    Description: Add a queue's name to get its URL
    Value: !Sub https://sqs.${AWS::Region}.${AWS::URLSuffix}/${AWS::AccountId}/${AWS::StackName}_
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  LedgerTable:
    Value: !Ref Ledger
  ArgumentsBucket:
    Value: !Ref Arguments
