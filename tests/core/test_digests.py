import weakref

from gateway.core import digests


class Text(str):
    """Unlike a plain string, it can be referred to weakly."""


def counting():
    calls = []

    def digest(*texts):
        calls.append(1)
        return "|".join(texts).encode()

    return digests.remembered(digest), calls


def test_an_equal_text_is_digested_once_and_is_not_kept():
    digest, calls = counting()
    text = Text("my secret")
    assert digest(text) == digest("my secret") == b"my secret"
    held = weakref.ref(text)
    del text
    assert (len(calls), held()) == (1, None)


def test_texts_that_python_hashes_alike_or_that_are_cut_differently_stay_apart():
    digest, _ = counting()
    cases = [("ab",), ("\u6261",), ("\u6162",), ("a", "b"), ("b", "a"), ("ab", ""), ("", "ab"), ()]
    assert [digest(*texts) for texts in cases] == ["|".join(texts).encode() for texts in cases]


def test_it_forgets_rather_than_grow(monkeypatch):
    monkeypatch.setattr(digests, "MOST_KEPT", 2)
    digest, calls = counting()
    assert [digest(text) for text in "abca"] == [b"a", b"b", b"c", b"a"]
    assert len(calls) == 4


def test_a_message_of_very_many_parts_is_not_remembered():
    digest, calls = counting()
    parts = ["a"] * (digests.MOST_TEXTS + 1)
    assert digest(*parts) == digest(*parts) == "|".join(parts).encode()
    assert len(calls) == 2
