# Deploys Erelong's template, and lets a role of yours enqueue.

variable "bucket" {
  description = "The bucket that `sam package` uploaded to"
  type        = string
}

variable "app_role" {
  description = "The name of your application's IAM role"
  type        = string
}

locals {
  template = file("${path.module}/erelong.json")
}

# A new key for each template makes Terraform update the stack.
resource "aws_s3_object" "erelong" {
  bucket  = var.bucket
  key     = "erelong/${sha256(local.template)}.json"
  content = local.template
}

data "aws_s3_bucket" "erelong" {
  bucket = var.bucket
}

resource "aws_cloudformation_stack" "erelong" {
  name         = "acme-jobs"
  template_url = "https://${data.aws_s3_bucket.erelong.bucket_regional_domain_name}/${aws_s3_object.erelong.key}"
  capabilities = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]

  # Your settings are the parameters' defaults. Giving each one keeps an earlier value from staying.
  parameters = { for name, one in jsondecode(local.template).Parameters : name => tostring(one.Default) }
}

resource "aws_iam_role_policy_attachment" "enqueue" {
  role       = var.app_role
  policy_arn = aws_cloudformation_stack.erelong.outputs["EnqueuePolicyArn"]
}
