"""Overwrites the unused space in the pages of a SQLite file.

`secure_delete` overwrites a row where it is deleted. But a row that was once moved to another page
can leave a copy behind, between the old page's cell pointers and its cells. VACUUM would remove
those, but stops all writing while it copies the whole file. The layout of a page is in section 1.6
of https://www.sqlite.org/fileformat.html.
"""

import os
from struct import unpack_from

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page. Other pages start with a page number, whose first is less."""


def zero_unused_space(file: int, page_bytes: int, first: int, count: int) -> bool:
    """Zero the unused space of pages that nothing is writing. Returns whether more pages follow."""
    content = os.pread(file, count * page_bytes, first * page_bytes)
    for page in range(0, len(content), page_bytes):
        kind, _, cells, stop = unpack_from(">BHHH", content, page)
        if kind in _HEADER_BYTES:
            start = _HEADER_BYTES[kind] + 2 * cells
            if content.count(0, page + start, page + stop) < stop - start:
                os.pwrite(file, bytes(stop - start), first * page_bytes + page + start)
    return len(content) == count * page_bytes
