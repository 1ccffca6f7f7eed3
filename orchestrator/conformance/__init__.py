"""`cloudops conformance`: tests what we believe about AWS, in a sandbox account."""
