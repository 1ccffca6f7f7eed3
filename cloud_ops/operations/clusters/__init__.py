"""Operations on a whole cluster, composed from those on its groups."""
