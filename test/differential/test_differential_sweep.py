"""How the sweep judges two outcomes, and that its record has a reason for each difference."""

import re

import pytest

from differential import fused, record, sweep
from npu_backend import _C

MATRIX = {"dtype": "float32", "shape": [2, 3], "strides": [3, 1]}


def gives(notes=(), **changes):
    return {"results": [MATRIX | changes], **dict.fromkeys(notes, True)}


@pytest.mark.parametrize(
    ("ours", "theirs", "marks"),
    [
        (gives(), gives(), ""),
        ({"error": "one"}, {"error": "another"}, ""),
        (gives(), {"error": ""}, "W"),
        ({"error": ""}, gives(), "A"),
        (gives(dtype="float64", strides=[1, 2]), gives(), "DT"),
        (gives(["told"], dtype="float64"), gives(), ""),
        (gives(shape=[6], strides=[1]), gives(), "S"),
        (gives(), gives(["on the host"]), "H"),
        (gives(["fell back"]), gives(), "F"),
        (gives(["on the host"]), gives(["on the host", "fell back"]), ""),
    ],
)
def test_marks(ours, theirs, marks):
    assert sweep.marks_of(ours, theirs) == set(marks)


def test_a_new_variant_is_a_new_difference():
    found = sweep.differences(
        {"neg int8 0": gives(), "neg bool 1": gives()}, {"neg int8 0": {"error": ""}, "neg bool 1": {"error": ""}}
    )
    assert record.only_in(found, {("neg", "W"): {"int8"}}) == ["neg [bool]: only torch_npu raises"]
    assert record.unexplained(found) == ["neg: only torch_npu raises"]


def test_each_difference_on_record_has_a_reason():
    assert record.load() and record.unexplained(record.load()) == []


def test_every_fused_operator_is_swept():
    public = {name.partition(".")[0] for name in _C.fused_operators() if not name.startswith("_")}
    assert {name for name in public if not re.fullmatch(fused.COMMUNICATING, name)} == set(fused.FUSED_CALLS)
