"""CloudWatch alarms and metrics."""
