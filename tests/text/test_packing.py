import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamclf.records import Document
from streamclf.text.characters import normalize
from streamclf.text.fields import field_terms
from streamclf.text.packing import pack, read_piece, read_text, size_of

ASCII = st.text("aZ@[ \t\n\r\x0b\x1c\x1f\x00", max_size=20)
ANY = st.text("aZ \n\u00a0\u3000\u200b\u0301\ud83d\ude00É申ก´ﬃ", max_size=20)
FIELDS = st.lists(st.tuples(st.just("From"), ASCII | ANY | st.floats(1, 9)), max_size=2).map(tuple)


def read(kernel, source, place):
    characters = np.zeros(1000, np.uint32)
    return "".join(map(chr, characters[: kernel(source, place, characters)]))


@given(st.lists(st.builds(Document, st.just(""), ASCII | ANY, st.none(), FIELDS), max_size=6))
def test_a_kernel_reads_back_each_normalized_text_and_the_terms_of_its_fields(documents):
    packed = pack(documents)
    for row, document in enumerate(documents):
        text = read(read_text, packed, row)
        terms = [read(read_piece, packed.fields, at) for at in range(*packed.firsts[row : row + 2])]
        assert text == normalize(document.text).lower()
        assert terms == [term.lower() for term in field_terms(document.fields)]
        assert len(text) + sum(map(len, terms)) <= size_of(packed, row) <= packed.longest
