"""`cloudops doctor`: checks the set-up, and changes nothing."""
