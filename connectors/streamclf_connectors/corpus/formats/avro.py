"""Avro object container files. Their records are read as JSON."""

from collections.abc import Iterator

from streamclf.errors import StreamclfError
from streamclf.messages import SchemaError
from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File, FileError
from streamclf_connectors.corpus.formats.json_files import read_messages

MAGIC = b"Obj\x01"


def read_avro(file: File, context: ReadContext) -> Iterator[Chunk]:
    return read_messages(file, context, _records(file))


def _records(file: File) -> Iterator[bytes]:
    from streamclf.messages.avro import container_values

    try:
        yield from container_values(file.stream)
    except StreamclfError:
        raise
    except SchemaError as error:
        raise FileError(f"Its Avro schema cannot be used: {error}") from None
    except Exception as error:  # Each codec has errors of its own.
        raise FileError(f"It is cut short or damaged: {error}") from None
