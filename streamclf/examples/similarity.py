"""Tells a document that was edited from another that reuses its id."""


def unrelated(text: str, other: str) -> bool:
    """Whether two texts are different documents, and not one and its edit.

    They are if under half of the shorter one's runs of five characters are in the other, judging by
    their openings.
    """
    fewer, more = sorted(map(_shingles, (text, other)), key=len)
    return 2 * len(fewer & more) < len(fewer)


def _shingles(text: str) -> set[str]:
    opening = text[:300].lower()
    return {opening[start : start + 5] for start in range(max(len(opening) - 4, 1))}
