"""How any AWS call is made: credentials, clients, the error table and what watches each call."""
