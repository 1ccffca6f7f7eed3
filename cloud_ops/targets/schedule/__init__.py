"""Scheduled ECS tasks, on EventBridge's rules and on Scheduler."""
