# Two target groups that swap roles at each release, and an alarm that covers both.
# One of the two is empty between releases, so do not watch an alarm such as one on HealthyHostCount.

resource "aws_lb_target_group" "orders" {
  for_each    = toset(["a", "b"])
  name        = "orders-${each.key}"
  vpc_id      = var.vpc_id
  protocol    = "HTTP"
  port        = 8080
  target_type = "ip" # "instance" for auto scaling groups
}

resource "aws_lb_listener_rule" "orders" {
  listener_arn = aws_lb_listener.https.arn
  condition {
    host_header { values = ["orders.example.com"] }
  }
  action {
    type = "forward"
    forward {
      target_group {
        arn    = aws_lb_target_group.orders["a"].arn
        weight = 100
      }
      target_group {
        arn    = aws_lb_target_group.orders["b"].arn
        weight = 0
      }
    }
  }
  # Terraform cannot ignore the weights alone. On a listener, ignore default_action.
  lifecycle { ignore_changes = [action] }
}

resource "aws_cloudwatch_metric_alarm" "orders_5xx" {
  for_each    = aws_lb_target_group.orders
  alarm_name  = "${each.value.name}-5xx"
  namespace   = "AWS/ApplicationELB"
  metric_name = "HTTPCode_Target_5XX_Count"
  dimensions  = { LoadBalancer = aws_lb.main.arn_suffix, TargetGroup = each.value.arn_suffix }

  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 5
  treat_missing_data  = "notBreaching" # The count is reported only when it is above zero.
}

resource "aws_cloudwatch_composite_alarm" "orders_5xx" {
  alarm_name = "orders-5xx"
  alarm_rule = join(" OR ", [for alarm in aws_cloudwatch_metric_alarm.orders_5xx : "ALARM(\"${alarm.alarm_name}\")"])
}
