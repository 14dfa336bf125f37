"""Migrations from each saved format to the next. A released migration never changes."""

import numpy as np

from streamclf.records import Snapshot


def checkpoint_1_to_2(checkpoint: Snapshot) -> Snapshot:
    """Names the log of documents, which `upgrade.py` copies into the store before an opening."""
    old = checkpoint["ledger"]
    start, end, now = old["start"]["number"], old["end"]["number"], old["now"]
    whole = start == 0 and checkpoint["adoption"] is None
    checkpoint["first_log"] = {"start": start, "end": end, "whole": whole, "counts": old["counts"]}
    checkpoint["first_log"] |= {"assumed": old["assumed"], "adopted": old["adopted"]}
    checkpoint["base"] = None if whole else checkpoint["model"]
    # Format 1 had one time, which stood at 0 until a record had one.
    clock = {"now": now, "confirmed": now, "skew": old["skew"] if now else None}
    checkpoint["ledger"] = {"clock": clock, "keeps_examples": False}
    return checkpoint


def model_1_to_2(content: Snapshot) -> Snapshot:
    """Adds what protects a model from the order of its labels, and drops the recency signal.

    The model keeps its rules for terms, and has no encoder.
    """
    model, learned = content["model"], content["model"]["learned"]
    model["text_fields"] = content["notes"].get("text_fields", [])
    model["near_bound"], model["descriptions"], model["term_rules"] = True, [], 1
    model["settings"]["encoder"] = "none"
    model["encoders"], model["boilerplate"] = {"static": None, "transformer": None}, None
    model["familiarity"] = {
        "buckets": np.zeros(0, np.uint16),
        "seen": np.zeros(0, np.uint64),
        "usual": np.array([0.75, 10.0]),  # A guess, which the first few examples correct.
    }
    if model["scoring_only"]:
        _protect(learned, model)
        return content
    ensembles = [each["ensemble"] for _, each in sorted(learned["contenders"].items())]
    for ensemble in filter(None, [*ensembles, learned["former"]]):
        _protect(ensemble, model)
    learned["confidences"] = np.ones(len(learned["truths"]))
    if backlog := learned["backlog"]:
        backlog["repeats"] = np.zeros(len(backlog["ids"]), np.bool_)
        backlog["embeddings"] = np.zeros((len(backlog["ids"]), 0), np.int8)
        ensembles[0]["reservoir"] = _reservoir(backlog, ensembles[0]["classes"])
    return content


def model_2_to_3(content: Snapshot) -> Snapshot:
    """Adds the sentinel, which starts untaught, and what decides when the next checks come."""
    model = content["model"]
    model["sentinel"], model["bounds"] = None, {"near": model.pop("near_bound"), "characters": 0}
    if not model["scoring_only"]:
        model["learned"]["checked"] = model["version"] - model["version"] % 32
    return content


def model_3_to_4(content: Snapshot) -> Snapshot:
    """Adds the confidences of the drift detector's history, each as high as the mean accuracy."""
    content["model"]["html"] = None  # It learned markup as words, and goes on reading it so.
    content["model"]["settings"]["mask"] = ["none"]
    if not content["model"]["scoring_only"]:
        watch = content["model"]["learned"]["watch"]
        accuracy = 1 - watch["history"].sum() / max(1, len(watch["history"]))
        watch["claims"] = np.full(len(watch["history"]), round(255 * accuracy), np.uint8)
        watch["spans"] = [len(watch["history"])] * 2
    return content


def model_4_to_5(content: Snapshot) -> Snapshot:
    """The model asks every learner, since it has no combiner for the present cheap ones."""
    content["model"]["cheap_first"] = False
    return content


def checkpoint_2_to_3(checkpoint: Snapshot) -> Snapshot:
    """Marks as unknown what the models have learned, and which labels were taken back.

    A planned rebuild keeps its time, as that of a start two seconds before the takeover. The
    ledger's fields are divided among its parts, each of which ignores the fields of the others.
    """
    old = checkpoint["ledger"]
    names = {"inherited": "base_model_end", "adopted": "adoption_sequence"}
    names["lacking"] = "resendable_from"
    cursors = {names.get(name, name): value for name, value in old.items()}
    if log := checkpoint.get("first_log"):
        cursors["counts"] = log["counts"]
    schedule = old.get("schedule", {}) | {"base_changes": old.get("base_changes", 0)}
    checkpoint["ledger"] = old | {
        "cursors": cursors,
        "classes": old | {"listed": checkpoint["rules"].get("classes", {})},
        "labellers": {"counts": old.get("labellers", {})},
        "schedule": schedule,
    }
    if checkpoint["model"]:
        schedule |= {"fingerprint": 1, "base_fingerprint": 2, "taken_back": None}
    if plan := schedule.get("plan"):
        plan["began"] = plan.pop("takeover") - 2
    return checkpoint


def _protect(ensemble: Snapshot, model: Snapshot) -> None:
    old, examples = ensemble["combiner"], dict(model["examples"])
    signals = len(old["weights"]) - len(old["recent"])
    names = ["fingerprint", "answer", "confidence", "size", "repeat"]
    steps = np.zeros(1024, np.dtype({"names": names, "formats": ["u8", "u8", "f8", "f8", "i8"]}))
    steps["fingerprint"], steps["size"] = old["past_fingerprints"], 1
    ensemble["combiner"] = {
        "weights": np.stack([old["weights"][:signals], np.zeros(signals)]),
        "squared_gradients": np.stack([old["squared_gradients"][:signals], np.zeros(signals)]) + 10,
        "rate": np.array([0.4]),
        "spreads": old["spreads"],
        "evidence": old["steps"].clip(0, 1000).astype(np.float64),
        "doubt": np.zeros(2),
        "steps": old["steps"],
        "past_steps": steps,
        "past_signals": old["past_signals"][:, :signals].copy(),
    }
    counts = np.array([0, *(max(0, examples.get(name, 0)) for name in ensemble["classes"])])
    ensemble["runs"] = {
        "shares": counts / max(1, model["version"]),
        "latest": np.zeros(len(counts), np.bool_),
        "run": np.zeros(3),
        "examples": np.array([model["version"]]),
    }
    ensemble["reservoir"], ensemble["suspect"], ensemble["untaught"] = None, False, []


def _reservoir(backlog: Snapshot, classes: list[str]) -> Snapshot:
    """The drift backlog has the only examples that format 1 kept whole."""
    # A correction comes after the example that it corrects, so the last labels stand.
    fingerprints = backlog["fingerprints"].tolist()
    final = dict(zip(fingerprints, backlog["labels"], strict=True))
    return {
        "words": backlog["words"],
        "rich": backlog["rich"],
        "embeddings": backlog["embeddings"],
        "truth": np.array([[name in final[its] for name in classes] for its in fingerprints], "?"),
        "fingerprints": backlog["fingerprints"].copy(),
        "ids": backlog["ids"],
        "draws": 0,
    }
