"""Every learner's rule, written the slow and obvious way.

A reference has `score(vector, label)`, `learn(row, scores)` and `forget(terms)`. Vectors are
dictionaries, and `scores` has one entry for each class seen before the row.
"""

from collections import Counter, defaultdict
from math import exp, hypot, log, sinh

import numpy as np

from streamclf.text.embeddings import UNIT
from tests.learners.driving import embedding


def dot(vector, weights):
    return sum(value * weights.get(term, 0) for term, value in vector.items())


def without(terms, vector):
    return {term: value for term, value in vector.items() if term not in terms}


def violations(row, scores, margin, multi_label):
    """For each update that is called for, each class's direction, and the lead that it had."""
    padded = defaultdict(float, enumerate(scores))
    if multi_label:
        labels = sorted({*range(len(scores)), *row.truth})
        updates = [{label: 1 if label in row.truth else -1} for label in labels]
    else:
        [actual] = row.truth
        rivals = [label for label in range(len(scores)) if label != actual]
        updates = [{actual: 1, max(rivals, key=padded.get): -1} if rivals else {actual: 1}]
    leads = [sum(sign * padded[label] for label, sign in signs.items()) for signs in updates]
    return [(signs, lead) for signs, lead in zip(updates, leads, strict=True) if lead <= margin]


class Reference:
    def __init__(self, settings, multi_label):
        self.settings, self.multi_label = settings, multi_label
        self.weights = defaultdict(Counter)
        """Class by term."""
        self.examples = []
        self.documents = Counter()
        self.learned = self.classes = 0

    def predict_then_learn(self, rows):
        for row in rows:
            scores = [self.score(row.vector, label) for label in range(self.classes)]
            yield scores
            if row.truth is not None:
                self.classes = max([self.classes, *(label + 1 for label in row.truth)])
                self.learn(row, scores)
                self.learned += 1

    def score(self, vector, label):
        return dot(vector, self.weights[label])

    def add(self, label, times, vector):
        for term, value in vector.items():
            self.weights[label][term] += times * value

    def forget(self, terms):
        for label, weights in self.weights.items():
            self.weights[label] = Counter(without(terms, weights))
        self.examples = [row._replace(vector=without(terms, row.vector)) for row in self.examples]


class Perceptron(Reference):
    def learn(self, row, scores):
        for signs, _ in violations(row, scores, self.settings.margin, self.multi_label):
            for label, sign in signs.items():
                self.add(label, sign, row.vector)


class Winnow(Perceptron):
    """The positive weight is `exp(rate × sum)` of the perceptron's steps, the negative `1 /` it."""

    def score(self, vector, label):
        steps, rate = self.weights[label], self.settings.rate
        return sum(value * 2 * sinh(rate * steps[term]) for term, value in vector.items())


class Arow(Reference):
    def __init__(self, settings, multi_label):
        super().__init__(settings, multi_label)
        self.variances = defaultdict(lambda: 1.0)

    def learn(self, row, scores):
        caution, cells = self.settings.caution, row.vector.items()
        for signs, lead in violations(row, scores, 1, self.multi_label):
            spread = sum(
                x * x * self.variances[label, term] for label in signs for term, x in cells
            )
            for label, sign in signs.items():
                for term, x in cells:
                    variance = self.variances[label, term]
                    self.weights[label][term] += (
                        sign * (1 - lead) / (spread + caution) * variance * x
                    )
                    self.variances[label, term] = 1 / (1 / variance + x * x / caution)


class Svm(Reference):
    def learn(self, row, scores):
        def rate(examples):
            return 1 / (1 + self.settings.regularisation * examples)

        for signs, lead in violations(row, scores, 1, self.multi_label) if row.vector else ():
            enough = (1 - lead) / (len(signs) * dot(row.vector, row.vector))
            for label, sign in signs.items():
                self.add(
                    label, sign * min(enough, self.settings.cost * rate(self.learned)), row.vector
                )
        for weights in self.weights.values():
            for term in weights:
                weights[term] *= rate(self.learned + 1) / rate(self.learned)


class Rocchio(Reference):
    def score(self, vector, label):
        return dot(vector, self.weights[label]) / (hypot(*self.weights[label].values()) or 1)

    def learn(self, row, scores):
        self.add(*row.truth, 1, row.vector)


class NaiveBayes(Reference):
    def vocabulary(self):
        return {term for counts in self.weights.values() for term in counts}

    def prior(self, label):
        return log(max(self.documents[label], 1e-3))

    def score(self, vector, label):
        counts, smoothing, terms = self.weights[label], self.settings.smoothing, self.vocabulary()
        whole = counts.total() + smoothing * len(terms)
        chances = {term: log((counts[term] + smoothing) / whole) for term in terms}
        return self.prior(label) + dot(vector, chances)

    def count(self, row, vector):
        for label in row.truth ^ (row.retracted or set()):
            change = 1 if label in row.truth else -1
            self.documents[label] = max(0, self.documents[label] + change)
            for term, value in vector.items():
                self.weights[label][term] = max(0, self.weights[label][term] + change * value)

    def learn(self, row, scores):
        self.count(row, row.vector)
        half_life = self.settings.half_life
        if half_life and (self.learned + 1) % (half_life // 4) == 0:
            for counts in [self.documents, *self.weights.values()]:
                for key in counts:
                    counts[key] *= 0.5 ** (1 / 4)


class BernoulliNaiveBayes(NaiveBayes):
    def score(self, vector, label):
        score, smoothing = self.prior(label), self.settings.smoothing
        for term in self.vocabulary():
            p = (self.weights[label][term] + smoothing) / (self.documents[label] + 2 * smoothing)
            score += log(p if term in vector else 1 - p)
        return score

    def learn(self, row, scores):
        self.count(row, dict.fromkeys(row.vector, 1))


class NearestNeighbours(Reference):
    """An example's `retracted` holds all its terms, by which a correction finds it."""

    def heaviest(self, vector):
        return dict(Counter(vector).most_common(self.settings.terms))

    def votes(self, vector):
        window, similarities = self.examples[-self.settings.window :], Counter()
        shared = {t: x for t, x in vector.items() if any(t in row.vector for row in window)}
        for term, value in self.heaviest(shared).items():
            having = [at for at, row in enumerate(window) if term in row.vector]
            for at in having[-self.settings.depth :]:
                similarities[at] += value * window[at].vector[term]
        standing = [(s, at) for at, s in similarities.items() if window[at].truth is not None]
        return [
            (similarity if self.settings.votes == "similarity" else 1, window[at].truth)
            for similarity, at in sorted(standing, reverse=True)[: self.settings.k]
        ]

    def score(self, vector, label):
        needed = 0.5 if self.multi_label else 0
        return sum(vote * ((label in truth) - needed) for vote, truth in self.votes(vector))

    def learn(self, row, scores):
        margin = sum(vote for vote, _ in self.votes(row.vector)) / (4 if self.multi_label else 2)
        for at in reversed(range(len(self.examples))[-self.settings.window :]):
            example = self.examples[at]
            same_terms = example.retracted == set(row.vector)
            if row.retracted is not None and row.retracted == example.truth and same_terms:
                self.examples[at] = example._replace(truth=None)
                break
        if not self.settings.edited or violations(row, scores, margin, self.multi_label):
            stored = row._replace(vector=self.heaviest(row.vector), retracted=set(row.vector))
            self.examples.append(stored)


class KernelPerceptron(Reference):
    """An example's `truth` holds its vote for each class."""

    def kernel(self, cosine):
        if self.settings.kernel == "rbf":
            return exp(-self.settings.gamma * (2 - 2 * min(cosine, 1)))
        return (cosine + self.settings.offset) ** self.settings.degree

    def score(self, vector, label):
        terms = {term for support in self.examples for term in support.vector}
        length = max(1, hypot(*(value for term, value in vector.items() if term in terms)))
        return sum(
            support.truth.get(label, 0)
            * (self.kernel(dot(vector, support.vector) / length) - self.kernel(0))
            / (self.kernel(1) - self.kernel(0))
            for support in self.examples
        )

    def learn(self, row, scores):
        updates = violations(row, scores, self.settings.margin, self.multi_label)
        if votes := {label: sign for signs, _ in updates for label, sign in signs.items()}:
            unit = {term: x / hypot(*row.vector.values()) for term, x in row.vector.items()}
            clear = {term: x for term, x in unit.items() if x >= self.settings.faint}
            self.examples.append(row._replace(vector=clear, truth=votes))
        if len(self.examples) > self.settings.budget:
            del self.examples[: 1 + self.settings.budget // 8]


class Mlp(Reference):
    def __init__(self, settings, multi_label):
        super().__init__(settings, multi_label)
        self.inputs, self.outputs = defaultdict(lambda: np.zeros(settings.hidden)), {}
        self.inputs["bias"] = np.random.default_rng(0).standard_normal(settings.hidden)
        self.squares = Counter()

    def hidden(self, vector):
        sums = sum(value * self.inputs[term] for term, value in {"bias": 0.1, **vector}.items())
        return np.where(sums < 0, sums / 20, sums)

    def score(self, vector, label):
        if label not in self.outputs:
            noise = np.random.default_rng(1 + label).standard_normal(self.settings.hidden)
            self.outputs[label] = 2 * noise / self.settings.hidden**0.5
        return self.outputs[label] @ self.hidden(vector)

    def step(self, key, gradient):
        self.squares[key] += gradient @ gradient
        return self.settings.rate * gradient / (1 + self.squares[key]) ** 0.5

    def learn(self, row, scores):
        odds = np.exp([self.score(row.vector, label) for label in range(self.classes)])
        probabilities = odds / (1 + odds if self.multi_label else odds.sum())
        hidden, blame = self.hidden(row.vector), np.zeros(self.settings.hidden)
        for label, probability in enumerate(probabilities):
            if abs(error := (label in row.truth) - probability) > 0.005:
                blame += error * self.outputs[label] * np.where(hidden < 0, 1 / 20, 1)
                self.outputs[label] += self.step(("class", label), error * hidden) / 20
        for term, value in {"bias": 0.1, **row.vector}.items():
            self.inputs[term] += self.step(term, value * blame)


def entropy(rows):
    """In nats, over all the rows."""
    counts = Counter(min(row.truth) for row in rows)
    return sum(count * log(len(rows) / count) for count in counts.values())


class Node:
    def __init__(self, rows=()):
        self.term, self.children, self.patience = None, [], 4
        self.counts = Counter(min(row.truth) for row in rows)

    def path(self, vector):
        return [self, *(self.children[self.term in vector].path(vector) if self.children else ())]

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def forget(self, terms):
        if self.term in terms:
            self.counts = sum((leaf.counts for leaf in self.leaves()), Counter())
            self.term, self.children, self.patience = None, [], 4
        for child in self.children:
            child.forget(terms)


class Tree(Reference):
    def __init__(self, settings, multi_label):
        super().__init__(settings, multi_label)
        self.root = Node()

    def score(self, vector, label):
        counts = self.root.path(vector)[-1].counts
        return counts[label] / counts.total()

    def learn(self, row, scores):
        self.examples.append(row)
        if len(self.examples) > self.settings.window:
            del self.examples[: 1 + self.settings.window // 8]
        path = self.root.path(row.vector)
        path[-1].counts.update(row.truth)
        for node in path:
            node.patience -= 1
        if due := [node for node in path if node.patience <= 0]:
            self.look(due[0])

    def look(self, node):
        rows = [row for row in self.examples if node in self.root.path(row.vector)]
        node.patience = max(4, len(rows) if node.children else len(rows) // 10)
        if not node.children and len(self.root.leaves()) == self.settings.leaves:
            return

        def sides(term):
            return [[row for row in rows if (term in row.vector) == side] for side in (False, True)]

        terms = Counter(term for row in rows for term in row.vector)
        gains = {
            term: round(entropy(rows) - sum(map(entropy, sides(term))), 9)
            for term in sorted(terms)
            if terms[term] > 1
        }
        chance = log(1 + len(gains)) + (len({min(row.truth) for row in rows}) - 1) / 2
        needed = max(self.settings.caution * chance, 1.5 * gains.get(node.term, 0))
        if gains and max(gains.values()) > max(needed, 0):
            node.term, node.patience = max(gains, key=gains.get), max(4, len(rows))
            node.children = [Node(side) for side in sides(node.term)]
            for child in reversed(node.children):
                self.look(child)

    def forget(self, terms):
        super().forget(terms)
        self.root.forget(terms)


def dense(vector):
    return embedding(vector) / UNIT


class DenseCentroid(Reference):
    def __init__(self, settings, multi_label):
        super().__init__(settings, multi_label)
        self.sums = defaultdict(float)

    def score(self, vector, label):
        counts = self.documents
        means = {name: self.sums[name] / max(1, counts[name]) for name in counts}
        several = [name for name in counts if counts[name] > 1]
        scatter = sum(counts[name] * max(0, 1 - means[name] @ means[name]) for name in several)
        variance = scatter / (1 + sum(counts[name] - 1 for name in several))
        x, mean = dense(vector), means[label]
        excess = variance / max(1, counts[label]) if counts[label] > 0.5 else -1
        return (x @ x - ((x - mean) @ (x - mean) - excess)) / 2

    def learn(self, row, scores):
        kept = 1 - 1 / self.settings.memory
        for label in row.truth ^ (row.retracted or set()):
            sign = 1 if label in row.truth else -1
            self.sums[label] = kept * self.sums[label] + sign * dense(row.vector)
            self.documents[label] = max(0, kept * self.documents[label] + sign)


class DenseLogistic(Reference):
    def __init__(self, settings, multi_label):
        super().__init__(settings, multi_label)
        self.weights, self.mean = defaultdict(lambda: dense({})), dense({})
        self.biases, self.squares = Counter(), Counter()

    def centred(self, vector):
        x = dense(vector) - self.mean
        return x / (x @ x + 1e-3) ** 0.5

    def score(self, vector, label):
        return self.weights[label] @ self.centred(vector) + self.biases[label]

    def learn(self, row, scores):
        powers = np.exp(scores)
        probabilities = dict(enumerate(powers / (1 + powers if self.multi_label else powers.sum())))
        for label in range(self.classes):
            gradient = probabilities.get(label, 0) - (label in row.truth)
            if abs(gradient) > 0.01:
                self.squares[label] += gradient**2
                rate = self.settings.rate / (1 + 0.05 * self.squares[label]) ** 0.5
                self.weights[label] -= rate * gradient * self.centred(row.vector)
                self.biases[label] -= (0.5 if self.multi_label else 0.1) * gradient
        self.mean += (dense(row.vector) - self.mean) / min(self.learned + 4, 300)


class DenseNeighbours(Reference):
    hand = 0

    def predict_then_learn(self, rows):
        self.embedded = {id(row.vector): dense(row.vector) for row in rows}
        return super().predict_then_learn(rows)

    def score(self, vector, label):
        x, examples = self.embedded[id(vector)], self.examples if vector else []
        others = [(self.embedded[id(row.vector)], row.truth) for row in examples]
        by_signs = sorted(others, key=lambda other: ((x > 0) == (other[0] > 0)).sum())
        nearest = [(x @ other, truth) for other, truth in by_signs[-self.settings.k :]]
        least = min((cosine for cosine, _ in nearest), default=0)

        def best(having):
            return max([least, *(cosine for cosine, its in nearest if (label in its) == having)])

        return best(True) - (best(False) if self.multi_label else 0)

    def learn(self, row, scores):
        examples, window = self.examples, self.settings.window
        for slot, old in enumerate(examples):
            if (old.vector.keys(), old.truth) == (row.vector.keys(), row.retracted):
                examples[slot] = row
                return
        if len(examples) < window:
            examples.append(row)
            return
        groups = [max(each.truth, default=-1) for each in examples]
        seen = 1 + len(scores)
        while groups.count(groups[self.hand]) < window / seen / 2:
            self.hand = (self.hand + 1) % window
        examples[self.hand], self.hand = row, (self.hand + 1) % window
