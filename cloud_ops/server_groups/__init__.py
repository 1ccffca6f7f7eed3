"""What server group operations share, whichever provider runs them."""
