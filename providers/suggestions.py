"""Finds the names that may have been meant."""

from collections.abc import Iterable


def close_names(given: str, known: Iterable[str], *, likeness: int = 80, or_part: bool = False) -> list[str]:
    """The closest first, whatever their case. `likeness` is out of 100. With `or_part`, a part of a name counts."""
    # Loaded here, since only a mistake needs it.
    from rapidfuzz import fuzz, process

    scorer = fuzz.WRatio if or_part else fuzz.ratio
    found = process.extract(given, list(known), scorer=scorer, processor=str.lower, score_cutoff=likeness)
    return [name for name, _, _ in found]
