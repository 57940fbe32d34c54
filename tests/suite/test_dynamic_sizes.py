"""Hiding sizes behind `?` must neither make a valid case invalid nor change a value."""

import random
import re

import pytest
from support import errors

import qreduce
from qreduce.conformance.comparing import mismatch
from qreduce.conformance.suite import SUBJECTS, cases_for


def with_hidden_sizes(text, draw):
    """Each shape is hidden in one way throughout, but for that of an attribute."""
    hidden = {}

    def hide(shape):
        if shape[0] not in hidden:
            hidden[shape[0]] = re.sub(r"\d+", lambda size: draw.choice(["?", size[0]]), shape[0])
        return hidden[shape[0]]

    return re.sub(r"(?<!> : )tensor<(?:[\d?]+x)+", hide, text)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_hidden_sizes_change_nothing(subject):
    draw, changed = random.Random(0), 0
    for case in cases_for([subject]):
        text = with_hidden_sizes(case.text, draw)
        if case.kind != "invalid" and text != case.text:
            changed += 1
            assert errors(text) == [], text
            assert case.kind == "valid" or mismatch(case, qreduce.run(text, *case.arguments)) == "", text
    assert changed > 5
