import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamclf.errors import SettingsError
from streamclf.messages import MAX_NESTING, Decoder, MessageSettings, encode
from streamclf.records import Document, Edit, Label, Rejected

PREFIX = b"\0\0\0\0\x07"


def decoder(multi_label=False, **options):
    return Decoder(MessageSettings(**options), multi_label)


def document(message, **options):
    raw = message if isinstance(message, bytes) else json.dumps(message).encode()
    return decoder(**options).document(raw, "here", "made-up")


def test_only_the_text_is_required():
    assert document({"text": "hi"}) == Document("made-up", "hi")


@pytest.mark.parametrize(
    ("label", "labels"),
    [
        (1, ("1",)),
        ("1", ("1",)),
        (1.0, ("1",)),
        (0, ("0",)),
        (False, ("false",)),
        (None, None),
        ("", None),
        (float("nan"), None),
        (" spam ", ("spam",)),
        ("cafe\u0301", ("café",)),
        (["spam"], ("spam",)),
    ],
)
def test_labels_are_text(label, labels):
    assert document({"text": "hi", "label": label}).labels == labels


def test_true_and_one_are_different_classes_to_one_decoder():
    read = decoder().document
    found = [read(b'{"text": "", "label": %s}' % value, "", "").labels for value in (b"1", b"true")]
    assert found == [("1",), ("true",)]


@pytest.mark.parametrize("value", [0, 17, -3, 2**64 + 1, 10**40])
def test_a_numeric_id_keeps_every_digit(value):
    assert document({"id": value, "text": "hi"}).id == str(value)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("1970-01-02T01:00:00+01:00", 86_400),
        ("1970-01-02 00:00:00", 86_400),
        (1_700_000_000, 1_700_000_000),
        (1_700_000_000_000, 1_700_000_000),
        ("last week", None),
        (10**400, None),
    ],
)
def test_a_time_is_read_if_it_can_be_and_never_costs_the_document(value, seconds):
    assert document({"text": "hi", "time": value}).time == seconds


def test_half_an_emoji_is_replaced():
    found = document(rb'{"id": "\udc00", "text": "so good \ud83d", "label": "a\ud83d"}')
    assert found == Document("\ufffd", "so good \ufffd", ("a\ufffd",))


def test_json_behind_the_schema_registry_prefix_is_read():
    assert document(PREFIX + b'{"text": "hi"}').text == "hi"


@pytest.mark.parametrize(
    ("message", "reason", "words"),
    [
        (b"hello", "not_json", "not JSON"),
        (b"", "not_json", "not JSON"),
        (b'["text"]', "not_object", "not a JSON object"),
        (b'{"text": "caf\xe9"}', "not_utf8", "UTF-8"),
        (PREFIX + b"\x0ahello\x08spam", "binary_format", "Avro or Protobuf"),
        (PREFIX + b"\0\n\x05hello\x12\x04spam", "binary_format", "Avro or Protobuf"),
        (b"[" * 100_000, "too_deep", "nested"),
        ({"body": "hi"}, "no_text", "'body'"),
        ({"text": None}, "no_text", "--text-field"),
        ({"text": ["hi"]}, "bad_text", "not text"),
        ({"text": "hi", "id": "x" * 500_000}, "bad_id", "1000 characters"),
        ({"text": "hi", "id": {"n": 1}}, "bad_id", "not text"),
        ({"text": "hi", "label": "x" * 500_000}, "bad_label", "250 characters"),
        ({"text": "hi", "labels": ["a", "b"]}, "bad_label", "--multi-label"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_rejection_names_its_cause_in_few_words(message, reason, words):
    found = document(message)
    assert (found.reason, found.origin) == (reason, "here")
    assert words in found.cause
    assert len(found.cause) < 300


def test_the_limits_are_exact():
    def nested(depth):
        return b'{"text": "hi", "a": %s}' % (b"[" * (depth - 1) + b"]" * (depth - 1))

    assert document(nested(MAX_NESTING)).text == "hi"
    assert document(nested(MAX_NESTING + 1)).reason == "too_deep"
    raw = b'{"text": "hi"}'
    assert document(raw, max_document_bytes=len(raw)).text == "hi"
    assert document(raw, max_document_bytes=len(raw) - 1).reason == "too_large"


def test_fields_can_be_nested_and_texts_are_joined():
    message = {"key": 5, "t": {"title": "Hi", "posts": [{"body": "there"}]}, "a.b": "x"}
    texts = ("t.title", "t.absent", "t.posts.0.body")
    found = document(message, text_fields=texts, id_field="key", label_field="a.b")
    assert found == Document("5", "Hi\nthere", ("x",))


def test_features_are_numbers_where_they_spell_one():
    message = {"text": "", "a": "12.5", "b": 3, "c": "007", "d": ["x", True], "e": None}
    found = document(message, feature_fields=tuple("abcdef"))
    assert found.fields == (("a", 12.5), ("b", 3.0), ("c", "007"), ("d", "x"), ("d", "true"))
    assert document({"text": "", "a": {}}, feature_fields=("a",)).reason == "bad_field"


@pytest.mark.parametrize(
    ("given_as", "labels"),
    [
        ({"labels": ["b", "a", "b", 1]}, ("1", "a", "b")),
        ({"labels": []}, ()),
        ({"label": "a"}, ("a",)),
        ({"labels": None}, None),
    ],
)
def test_multi_label_data_are_a_sorted_set(given_as, labels):
    assert document({"text": "hi"} | given_as, multi_label=True).labels == labels


def test_a_label_map_renames_merges_and_drops():
    rules = ("comp.*=computers", "a=b=c", "unsup=")
    names = ["comp.graphics", "a=b", "unsup", "other"]
    found = [document({"text": "", "label": name}, label_map=rules).labels for name in names]
    assert found == [("computers",), ("c",), None, ("other",)]
    with pytest.raises(SettingsError, match="OLD=NEW"):
        MessageSettings(label_map=("spam",))


def test_a_label_needs_a_class_and_an_id_or_a_text():
    read = decoder().label
    assert read(b'{"id": 1, "label": 0, "predicted": 1}', "o") == Label(
        "1", ("0",), predicted=("1",)
    )
    assert read(b'{"text": "hi", "label": "a"}', "o") == Label("o", ("a",), "hi")
    assert read(b'{"label": "a"}', "o", "key") == Label("key", ("a",))
    assert read(b'{"label": "a"}', "o").reason == "no_id"
    assert read(b'{"id": 1, "label": ""}', "o").reason == "no_label"


def test_in_a_file_a_line_without_text_is_a_label():
    read = decoder().line
    assert read(b'{"id": 1, "label": "a"}', "o", "d") == Label("1", ("a",))
    assert read(b'{"id": 1, "label": "a", "text": ""}', "o", "d") == Document("1", "", ("a",))


@pytest.mark.parametrize(
    ("multi_label", "labels"), [(False, ("a",)), (True, ("a", "b")), (True, ())]
)
def test_what_is_encoded_is_decoded_again(multi_label, labels):
    fields = (("from.name", "x"), ("size", 2.5), ("size", 3.0))
    read = decoder(multi_label, feature_fields=("from.name", "size")).line
    for record in (Document("1", "hi", labels, fields, 12.5), Label("1", labels, predicted=labels)):
        assert read(encode(record, multi_label), "", "") == record


KEYS = st.sampled_from(["text", "id", "label", "labels", "time", "predicted", "answer", "other"])
SCALARS = st.one_of(
    st.text(st.characters(), max_size=4),
    st.sampled_from(
        [
            None,
            True,
            "2024-01-01",
            "reject",
            "[1]",
            "{'a': 1}",
            "0001-01-01T00:00+23:00",
            "\ud83d",
            10**30,
        ]
    ),
    st.integers(),
    st.floats(),
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(KEYS, SCALARS, max_size=2)
SHAPES = [
    {},
    {"where": ("other=",)},
    {"id_field": ("other", "id"), "text_fields": ("text", "other.id")},
    {"label_field": ("label", "other"), "feature_fields": ("other",)},
    {"class_columns": ("other",)},
]
MESSAGES = st.builds(
    lambda text, rest: json.dumps(text | rest).encode(),
    st.sampled_from([{}, {"text": "hi"}]),
    st.dictionaries(KEYS, VALUES, max_size=3),
)


@settings(max_examples=300)
@given(st.sampled_from([b"", PREFIX]), st.binary() | MESSAGES, st.booleans())
def test_any_bytes_give_a_record_that_can_be_published(prefix, raw, multi_label):
    read = decoder(multi_label, feature_fields=("other", "other.id"))
    raw = prefix + raw
    for record in (read.document(raw, "o", "d"), read.label(raw, "o"), read.line(raw, "o", "d")):
        assert msgspec.json.encode(record)
        assert record.raw == raw if isinstance(record, Rejected) else record.id


@settings(max_examples=300)
@given(
    st.lists(MESSAGES | st.just(b'{"text": "hi", "label": "a"}'), max_size=4),
    st.booleans(),
    st.sampled_from(SHAPES),
)
def test_reading_by_columns_changes_no_result(raws, multi_label, shape):
    quick = decoder(multi_label, **shape)
    names = list("abcd"[: len(raws)])
    assert quick.documents(raws, names, names) == list(map(quick.document, raws, names, names))
    lines = b"\n".join(raws).split(b"\n")
    assert quick.block(b"\n".join(raws), names) in ([], list(map(quick.line, lines, names, names)))


LABELS = st.builds(
    lambda id, rest: json.dumps({"id": id, "label": "a", "other": "b"} | rest).encode(),
    st.sampled_from(["t-1", 17]),
    st.dictionaries(
        KEYS | st.sampled_from(["predicted", "labelled_by", "retract", "decoded", "answer"]),
        VALUES | st.sampled_from([True, "reject"]),
        max_size=1,
    ),
)


@settings(max_examples=500)
@given(st.lists(LABELS, max_size=3), st.booleans(), st.sampled_from(SHAPES))
def test_reading_labels_by_columns_changes_no_result(raws, multi_label, shape):
    quick, names = decoder(multi_label, **shape), list("abc"[: len(raws)])
    assert quick.labels(raws, names, names) == list(map(quick.label, raws, names, names))
    assert quick.block(b"\n".join(raws), names) in ([], list(map(quick.line, raws, names, names)))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_block_of_documents_labels_and_edits_is_read_at_one_go(ending):
    lines = b'{"text": "hi"}', b'{"id": "a", "label": "x"}', b'{"id": "a", "forget": true}'
    assert decoder().block(ending.join(lines) + ending, "abc") == [
        Document("a", "hi"),
        Label("a", ("x",)),
        Edit("forget", ("a",), yes=True),
    ]


@pytest.mark.parametrize(
    "block",
    [
        b'{"text": "a"} {"text": "b"}\n',
        b'{"text": "a"}\n\n{"text": "b"}\n',
        b'{"text": "a"} {"text": "b", "x":\n{}}\n',
        b'{"text": "a"} {"text": "b", "x": {}\n}\n',
        b'{"text": "a"} {"text": "}\n{"}\n',
        b'\n{"text": "a"} {"text": "b"}',
    ],
)
def test_a_block_is_not_read_at_one_go_unless_each_line_is_one_object(block):
    assert decoder().block(block, "abc") == []


def test_several_fields_make_one_key_that_no_others_share():
    def key(**fields):
        return document({"text": "hi", **fields}, id_field=("source", "id")).id

    assert key(source="web", id=7) == "web/7"
    assert (
        len({key(source="a/b", id="c"), key(source="a", id="b/c"), key(source="a%2Fb", id="c")})
        == 3
    )
    assert key(source="web") == key(id=7) == "made-up"


def test_a_label_gives_a_key_in_parts_or_as_its_prediction_did():
    read = decoder(id_field=("source", "id")).label
    for key in (b'"source": "web", "id": 7', b'"id": "web/7"'):
        assert read(b'{%s, "label": "a"}' % key, "o") == Label("web/7", ("a",))
    assert "'source' and 'id'" in read(b'{"id": 7, "label": "a"}', "o").cause


@pytest.mark.parametrize(("saved", "id"), [('"key"', "5"), ("null", "6")])
def test_settings_from_a_journal_of_the_first_format_are_read(saved, id):
    text = (
        f'{{"text_fields":[],"label_field":"team","id_field":{saved},"time_field":null,'
        '"feature_fields":[],"label_map":[],"max_document_bytes":16000000}'
    )
    settings = msgspec.json.decode(text, type=MessageSettings)
    raw = b'{"key": 5, "id": 6, "text": "hi", "team": "a"}'
    assert Decoder(settings, False).document(raw, "o", "d") == Document(id, "hi", ("a",))
    assert msgspec.json.decode(msgspec.json.encode(settings), type=MessageSettings) == settings


@pytest.mark.parametrize(
    ("value", "labels"),
    [
        ([0, 1, 1], ("1", "2")),
        ([False, True], ("1",)),
        ([0, 1], ("0", "1")),
        ([3, 1], ("1", "3")),
        ({"a": 1, "b": 0, "c": 1.0, "d": None}, ("a", "c")),
        ({"choices": ["b", "a"]}, ("a", "b")),
        ("['a b' \"it's\"]", ("a b", "it's")),
        ("[np.str_('a'), np.str_('b')]", ("a", "b")),
        ('c("a", "b")', ("a", "b")),
        ("<c++><a b>", ("a b", "c++")),
        ("<a>", ("a",)),
        ('{a,"b, c"}', ("a", "b, c")),
        ("a,b", ("a,b",)),
    ],
    ids=str,
)
def test_multi_label_data_are_read_as_labelling_tools_write_them(value, labels):
    assert document({"text": "hi", "labels": value}, multi_label=True).labels == labels


@pytest.mark.parametrize(
    ("value", "name"),
    [([0, 1], "1"), ({"a": 0, "b": 1}, "b"), ("[urgent]", "[urgent]"), ("[0, 10]", "[0, 10]")],
)
def test_a_single_label_may_be_one_hot_or_have_brackets_in_its_name(value, name):
    assert document({"text": "hi", "label": value}).labels == (name,)


def test_several_label_fields_are_joined():
    message = {"text": "hi", "a": "x", "b": ["y"], "c": None}
    assert document(message, label_field=tuple("abc"), multi_label=True).labels == ("x", "y")
    assert document(message, label_field=tuple("ac")).labels == ("x",)
    assert "--multi-label" in document(message, label_field=tuple("ab")).cause


@pytest.mark.parametrize(
    ("answer", "labels"), [("accept", ("a",)), ("reject", None), ("ignore", None)]
)
@pytest.mark.parametrize("more", [{}, {"meta": {}}])
def test_a_label_that_its_annotator_turned_down_is_none(answer, labels, more):
    message = {"text": "hi", "label": "a", "answer": answer, **more}
    assert document(message).labels == labels
    assert document(message, label_field="answer").labels == (answer,)


def test_a_retraction_keeps_its_own_time():
    raw = b'{"id": "a", "retract": true, "time": 1700000000}'
    assert Decoder(MessageSettings(), False).label(raw, "here").sent_at == 1700000000


def test_metadata_is_read_as_text_and_an_object_has_none():
    message = {"text": "hi", "user": {"tier": 2.0}, "tags": ["a", " b", None, {}], "lang": {}}
    names = ("lang", "missing", "tags", "user.tier")
    read = document(message, metadata_fields=names)
    assert (read.fields, read.metadata) == ((), (("tags", "a"), ("tags", "b"), ("user.tier", "2")))
    at_one_go = decoder(metadata_fields=names).documents([encode(read, False)], [""], [""])
    assert at_one_go == [read]
