"""Makes, changes and deletes load balancers and what belongs to them."""
