"""Rasa's training data in YAML: intents, each with its examples."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from streamclf.messages import well_formed
from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File, FileError
from streamclf_connectors.corpus.formats.json_files import read_messages

START = re.compile(r"""^["']?nlu["']?:\s*+(?>(?:#.*+\s*+)*)[-\[]""", re.MULTILINE)

_ENTITY = re.compile(r"\[([^][]++)\](?:\([^()]++\)|\{[^{}]++\}|\[\{[^][]++\])")
"""An annotation, such as `[Paris](city)`. The user typed only the words in square brackets."""


def read_rasa(file: File, context: ReadContext) -> Iterator[Chunk]:
    return read_messages(file, context, _messages(_blocks(file, context.limit), context.limit))


def _blocks(file: File, limit: int) -> list[Any]:
    if len(content := file.text().read(limit + 1)) > limit:
        raise _too_large(limit)
    try:
        # This loader builds only strings, lists and maps, so the intents `yes` and `no` stay words.
        documents = list(yaml.load_all(well_formed(content), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise FileError(f"It is not valid YAML: {' '.join(str(error).split())}") from None
    lists = [each.get("nlu") for each in documents if isinstance(each, dict)]
    return [block for blocks in lists if isinstance(blocks, list) for block in blocks]


def _messages(blocks: list[Any], limit: int) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        # Synonyms, patterns and lookup tables have examples too, but no intent.
        if isinstance(block, dict) and isinstance(intent := block.get("intent"), str):
            for example in _examples(block.get("examples")):
                if (size := size + len(example) + 1) > limit:  # Aliases can repeat without end.
                    raise _too_large(limit)
                text = well_formed(_ENTITY.sub(r"\1", example).strip())
                yield msgspec.json.encode({"text": text, "intent": well_formed(intent)})


def _examples(examples: object) -> list[str]:
    if isinstance(examples, str):
        lines = map(str.strip, examples.splitlines())
        return [line[1:] for line in lines if line.startswith("-")]
    items = examples if isinstance(examples, list) else []
    texts = (each.get("text") if isinstance(each, dict) else each for each in items)
    return [text for text in texts if isinstance(text, str)]


def _too_large(limit: int) -> FileError:
    return FileError(f"It is YAML of over {limit:,} characters (--max-document-bytes).")
