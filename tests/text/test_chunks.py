import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamclf.text.chunks import cut, room_for_chunks

MULTIPLIER = 0x9E3779B97F4A7C15
PIECES = st.sampled_from([b" ", b"\n", b".", b"\t", b"\r\n", "退".encode(), b"word", b"x" * 70])
TEXTS = st.lists(PIECES | st.binary(max_size=5), min_size=1, max_size=150).map(b"".join)


def plain_chunks(text):
    """Where each starts, and its hash."""
    found, start, total, visible = [], 0, 0, b""
    for at, byte in enumerate(text):
        chosen = int.from_bytes(visible[-8:]) * MULTIPLIER % 2**64 < 2**61
        between_words = byte == ord(" ") or byte >= 0xE0
        if total and (byte == ord("\n") or (between_words and (chosen or visible[-1:] == b"."))):
            found.append((start, total * MULTIPLIER % 2**64))
            start, total = at, 0
        if byte > ord(" "):
            visible, total = visible + bytes([byte]), total * 33 + byte
    return [*found, (start, total * MULTIPLIER % 2**64)] if text else []


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_the_kernel_cuts_and_hashes_as_plain_python_does(texts):
    content = np.frombuffer(bytearray().join([*texts, b"a. \n" * 16]), np.uint8)
    chunks, start = room_for_chunks(max(map(len, texts))), 0
    for text in texts:
        count = cut(content, start, start + len(text), chunks)
        found = zip((chunks.cuts - start).tolist(), chunks.hashes[:count].tolist(), strict=False)
        assert list(found) == plain_chunks(text)
        start += len(text)
