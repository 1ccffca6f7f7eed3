"""Steps on EC2 auto scaling groups."""
