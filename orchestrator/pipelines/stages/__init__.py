"""What each type of stage does."""
