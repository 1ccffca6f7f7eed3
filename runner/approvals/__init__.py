"""The caller's side of the approvals service: its contract, its endpoint, and the wait for a decision."""
