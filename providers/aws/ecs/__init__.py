"""Steps on ECS services, their task definitions and their auto scaling."""
