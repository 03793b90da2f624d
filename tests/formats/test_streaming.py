import io
import json
import re
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.formats import streaming

TEXTS = st.lists(st.sampled_from(["\\", "u", "d83d", "\ud83d", "\ude00", "😀", "é", '"', "\n"])).map("".join)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(TEXTS | st.integers(-(2**70), 2**70) | st.floats(-1e9, 1e9)), st.integers(0, 40))
def test_items_are_what_a_whole_parse_gives_wherever_a_chunk_ends(items, before_the_end):
    text = json.dumps(["x" * (2**16 - before_the_end), *items])
    expected = [
        re.sub("[\ud800-\udfff]", "\ufffd", each) if isinstance(each, str) else each for each in json.loads(text)
    ]

    assert list(streaming.array_items(io.BytesIO(text.encode("utf-8-sig")))) == expected


def test_an_array_is_never_in_memory_whole():
    file = io.BytesIO(json.dumps([{"text": "x" * 10_000}] * 1000).encode())
    tracemalloc.start()
    count = sum(1 for _ in streaming.array_items(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert count == 1000
    assert peak < 1_000_000
