# A module that runs two workers and two of serve on Fargate, behind an internal load balancer.
# Temporal and the history database are yours to supply.

terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

locals {
  port = 8080
  processes = {
    worker = {
      command = ["worker", "--health", "127.0.0.1:${local.port}"]
      secrets = var.worker_secrets
      cpu     = 1024
      memory  = 2048
    }
    serve = {
      command = ["serve", "--host", "0.0.0.0", "--port", tostring(local.port)]
      secrets = var.serve_secrets
      cpu     = 512
      memory  = 1024
    }
  }
}

data "aws_region" "current" {}

resource "aws_ecs_cluster" "cloudops" {
  name = "cloudops"
}

resource "aws_cloudwatch_log_group" "cloudops" {
  name              = "/cloudops"
  retention_in_days = 90
}

resource "aws_ecs_task_definition" "process" {
  for_each                 = local.processes
  family                   = "cloudops-${each.key}"
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = each.value.cpu
  memory                   = each.value.memory
  execution_role_arn       = aws_iam_role.execution[each.key].arn
  task_role_arn            = each.key == "worker" ? aws_iam_role.worker.arn : null

  container_definitions = jsonencode([{
    name                   = each.key
    image                  = var.image
    command                = each.value.command
    readonlyRootFilesystem = true
    # Long enough for the writes in flight to end.
    stopTimeout  = 70
    portMappings = [{ containerPort = local.port }]
    environment = [
      { name = "TEMPORAL_ADDRESS", value = var.temporal_address },
      { name = "TEMPORAL_NAMESPACE", value = var.temporal_namespace },
    ]
    secrets = [for name, arn in each.value.secrets : { name = name, valueFrom = arn }]
    # The load balancer checks serve.
    healthCheck = each.key != "worker" ? null : {
      command     = ["CMD", "python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:${local.port}/health')"]
      startPeriod = 60
      timeout     = 10
    }
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = aws_cloudwatch_log_group.cloudops.name
        awslogs-region        = data.aws_region.current.region
        awslogs-stream-prefix = each.key
      }
    }
  }])
}

resource "aws_ecs_service" "process" {
  for_each        = local.processes
  name            = "cloudops-${each.key}"
  cluster         = aws_ecs_cluster.cloudops.id
  task_definition = aws_ecs_task_definition.process[each.key].arn
  launch_type     = "FARGATE"
  desired_count   = 2

  deployment_circuit_breaker {
    enable   = true
    rollback = true
  }

  network_configuration {
    subnets         = var.subnet_ids
    security_groups = [aws_security_group.process[each.key].id]
  }

  dynamic "load_balancer" {
    for_each = each.key == "serve" ? [1] : []
    content {
      target_group_arn = aws_lb_target_group.serve.arn
      container_name   = each.key
      container_port   = local.port
    }
  }

  depends_on = [aws_lb_listener.https, aws_iam_role_policy.execution]
}

output "load_balancer_name" {
  description = "Point the name in [serve] url at this."
  value       = aws_lb.serve.dns_name
}

output "worker_role_arn" {
  description = "The roles of other accounts must trust this one."
  value       = aws_iam_role.worker.arn
}

output "worker_security_group_id" {
  description = "The history database and Prometheus must admit this one."
  value       = aws_security_group.process["worker"].id
}
