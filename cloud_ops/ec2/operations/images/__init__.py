"""Operations on machine images."""
