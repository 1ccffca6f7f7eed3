"""Load balancers: their listeners and target groups, who is registered, and who is healthy."""
