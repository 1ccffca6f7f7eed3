"""Human approval, as a Nexus service."""
