"""What an account asks of a change before it may run: a deployer, an approval, and no freeze."""
