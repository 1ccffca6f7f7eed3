"""Operations on one server group, written against the provider interface."""
