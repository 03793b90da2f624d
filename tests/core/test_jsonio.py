import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core import jsonio

TEXTS = st.text(st.characters() | st.just("\ud83d"), max_size=8)
SCALARS = st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(SCALARS | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_values_are_read_and_written_as_the_standard_library_would(value):
    text = json.dumps(value)
    assert repr(jsonio.loads(text)) == repr(json.loads(text))
    assert repr(json.loads(jsonio.dumps(jsonio.loads(text)))) == repr(json.loads(text))


@pytest.mark.parametrize(
    ("raw", "keys"),
    [(b'{"a": {"b": 1}, "\\u0063": "\\"d\\": 2"}', ["a", "c"]), (b"[1]", None), (b'{"a": ', None), (b"\xff", None)],
)
def test_top_level_keys(raw, keys):
    assert jsonio.top_level_keys(raw) == keys
