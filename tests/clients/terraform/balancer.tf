# A load balancer of the service's own, with one target group. Nothing here ignores a change.
resource "aws_lb" "own" {
  name            = "own"
  internal        = true
  subnets         = var.subnets
  security_groups = [var.security_group]
}

variable "vpc" { type = string }
variable "target_type" { type = string }

resource "aws_lb_target_group" "own" {
  name                 = "own"
  port                 = 8080
  protocol             = "HTTP"
  vpc_id               = var.vpc
  target_type          = var.target_type
  deregistration_delay = 1

  health_check {
    path = "/ready"
  }
}

resource "aws_lb_listener" "own" {
  load_balancer_arn = aws_lb.own.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.own.arn
  }
}

# The other way to spell a forward.
resource "aws_lb_listener_rule" "api" {
  listener_arn = aws_lb_listener.own.arn
  priority     = 10

  condition {
    path_pattern {
      values = ["/api/*"]
    }
  }

  action {
    type = "forward"

    forward {
      target_group {
        arn    = aws_lb_target_group.own.arn
        weight = 100
      }
    }
  }
}
