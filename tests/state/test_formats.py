import copy
import io
import math
import weakref
import zipfile

import numpy as np
import pytest

from streamclf.errors import StateError
from streamclf.state.formats import CHECKPOINT, MODEL, Format, replacing

CONTENT = {"name": "é", "limit": math.inf, "parts": [{"weights": np.arange(6.0).reshape(2, 3)}]}


def written(content, form=MODEL):
    form.write(content, file := io.BytesIO())
    return file.getvalue()


def read(content, form=MODEL):
    return form.read(io.BytesIO(content), "the file")


def test_whichever_byte_is_damaged_a_file_is_refused_or_reads_the_same():
    whole, refused = written(CONTENT), 0
    for place in range(len(whole)):
        for bits in (1, 8, 12, 14, 128):
            damaged = whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :]
            try:
                np.testing.assert_equal(read(damaged), CONTENT)
            except StateError:
                refused += 1
    assert refused > 2 * len(whole)


def test_content_that_is_consumed_is_freed_while_it_is_written_and_reads_the_same():
    content = {"small": np.ones(10), "parts": [{"large": np.ones(10_000)}]}
    expected, large, alive = copy.deepcopy(content), weakref.ref(content["parts"][0]["large"]), []

    class Disk(io.BytesIO):
        def write(self, data):
            if bytes(data) == expected["small"].tobytes():
                alive.append(large() is not None)
            return super().write(data)

    MODEL.write(content, file := Disk(), consume=True)
    assert alive == [False]
    np.testing.assert_equal(read(file.getvalue()), expected)


def test_a_file_cut_short_anywhere_is_refused():
    whole = written(CONTENT)
    for size in range(len(whole)):
        with pytest.raises(StateError, match="the file is damaged"):
            read(whole[:size])


def test_an_older_file_is_migrated_and_a_newer_one_is_refused():
    second = Format("model", (lambda old: {"steps": [*old["steps"], 2]},))
    third = Format("model", (*second.migrations, lambda old: {"steps": [*old["steps"], 3]}))

    assert read(written({"steps": []}, Format("model")), third) == {"steps": [2, 3]}
    assert read(written({"steps": []}, second), third) == {"steps": [3]}
    with pytest.raises(StateError, match=r"newer streamclf, in format 3.*Upgrade"):
        read(written({"steps": []}, third), second)


def test_a_checkpoint_is_not_taken_for_a_model():
    with pytest.raises(StateError, match="is a checkpoint, not a model"):
        read(written({}, CHECKPOINT))


def test_a_pickle_in_a_file_is_not_loaded():
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(written(CONTENT))) as good, zipfile.ZipFile(file, "w") as bad:
        bad.writestr("manifest.json", good.read("manifest.json"))
        with bad.open("0.npy", "w") as member:
            np.save(member, np.array([{}], object))
    with pytest.raises(StateError, match="allow_pickle"):
        read(file.getvalue())


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    with pytest.raises(TypeError), replacing(tmp_path / "model") as file:
        MODEL.write({"unsavable": object()}, file)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_arrays_that_are_left_out_are_not_read():
    content = {"kept": np.ones(3), "parts": [{"left": {"weights": np.full(9, 7, np.uint8)}}]}
    damaged = written(content).replace(b"\7" * 9, b"\1" * 9)
    found = MODEL.read(io.BytesIO(damaged), "the file", without={"left"})
    assert (found["kept"].tolist(), found["parts"]) == ([1] * 3, [{"left": {"weights": None}}])
    with pytest.raises(StateError, match="damaged"):
        read(damaged)


def test_a_model_of_format_4_gives_up_its_cheap_stage():
    fourth = Format("model", MODEL.migrations[:3])
    assert read(written({"model": {"cheap_first": True}}, fourth))["model"]["cheap_first"] is False
