"""Everything that a client can ask, one module for each subject. `client/transport.py` says how to add one."""
