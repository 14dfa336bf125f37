import io

import fastavro
import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import EXPECTED, HEADER, MESSAGES, gist, read

SCHEMA = {
    "type": "record",
    "name": "Row",
    "fields": [{"name": n, "type": "string"} for n in HEADER],
}


def container(codec="null"):
    out = io.BytesIO()
    fastavro.writer(out, SCHEMA, MESSAGES, codec, sync_interval=50)
    return out.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_an_avro_file_is_known_by_its_content(save, codec):
    assert gist(read(save("part-0", container(codec)))) == EXPECTED


def test_an_avro_file_that_is_cut_short_is_named(save):
    with pytest.raises(StreamclfError, match=r"a\.avro.*cut short or damaged"):
        read(save("a.avro", container()[:-30]))
