"""The tokenizer and the weights as one would write them in plain Python."""

import math
import re
from collections import Counter

from streamclf.text.characters import character_kinds, normalize
from streamclf.text.tokens import GRAM, LENGTH, PAIR, WORD

EMPHASIS = {WORD: 1, PAIR: 0.7, GRAM: 0.5}


def terms(text, subwords):
    """Each occurrence of a term, as (kind, what identifies it, where it starts)."""
    text = normalize(text).casefold()
    kinds = "".join(".LUS"[character_kinds(True)[ord(character)]] for character in text)
    lead = min(len(text), subwords * 300 // max(len(text), 300))
    yield LENGTH, int(math.log2(len(text) + 1)), 0
    previous = previous_word = None
    for match in re.finditer("L+|U|S", kinds):
        word = text[match.start() : match.end()]
        yield WORD, word, match.start()
        if previous and kinds[previous.start() : match.end()] == "UU":
            yield WORD, (previous_word, word), previous.start()
        elif previous and match.end() <= lead:
            yield PAIR, (previous_word, word), previous.start()
        previous, previous_word = match, word
    for at in range(lead - 3):
        if kinds[at] != "U":
            yield GRAM, text[at : at + 4], at


def counts(text, subwords):
    """Term to (kind, count, start), in order of first appearance."""
    found = {}
    for kind, name, start in terms(text, subwords):
        first_kind, count, first_start = found.get((kind == GRAM, name), (kind, 0, start))
        found[kind == GRAM, name] = first_kind, count + 1, first_start
    return found


def vectors(texts, learn, kinds):
    """For each text, the weights of its terms of these kinds, in order."""
    frequencies, documents = Counter(), 0
    for text, learned in zip(texts, learn, strict=True):
        found, weights = counts(text, 200), {}
        for term, (kind, count, start) in found.items():
            if kind in kinds:
                idf = 1 + math.log((1 + documents) / (1 + frequencies[term]))
                emphasis = EMPHASIS[kind] * (1.6 if start < 200 else 1)
                emphasis *= 1 if frequencies[term] else 0.5
                weights[term] = (1 + 0.3 * math.log(count)) * idf * emphasis
        length = math.hypot(*weights.values())
        weights = {next(iter(found)): 0.15} | {t: w / length for t, w in weights.items()}
        yield [weight for term, weight in weights.items() if learned or frequencies[term]]
        if learned:
            frequencies.update(found.keys())
            documents += 1
