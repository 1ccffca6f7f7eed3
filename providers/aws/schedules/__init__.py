"""EventBridge's rules and Scheduler's schedules, as far as they start ECS tasks."""
