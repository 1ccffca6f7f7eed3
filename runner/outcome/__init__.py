"""What came of a run. The command line, the console and notifications all show this, and word nothing of their own."""
