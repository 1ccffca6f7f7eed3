"""What every workflow of the project, and its activities, share."""
