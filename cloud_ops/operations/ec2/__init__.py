"""Operations that only EC2 has."""
