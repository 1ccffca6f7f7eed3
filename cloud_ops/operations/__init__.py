"""One operation a file. The registry finds every class here."""
