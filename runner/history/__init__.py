"""The record of changes, as the runner sees it: the rows, and what it notes for them."""
