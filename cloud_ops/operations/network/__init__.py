"""Operations on load balancers, security groups and DNS records."""
