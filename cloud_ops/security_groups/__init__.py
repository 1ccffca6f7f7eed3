"""Operations on security groups."""
