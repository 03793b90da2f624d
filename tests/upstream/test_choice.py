import pytest

from gateway.core.settings import UpstreamSettings
from gateway.dialects.registry import api_of
from gateway.upstream.choice import Upstream


@pytest.mark.parametrize(
    ("base", "path", "had_v1", "expected"),
    [
        ("https://a.example/v1/", "/chat/completions", True, "/v1/chat/completions"),
        ("https://a.example/v1", "/chat/completions", False, "/v1/chat/completions"),
        ("https://a.example", "/chat/completions", True, "/v1/chat/completions"),
        ("https://a.example", "/chat/completions", False, "/chat/completions"),
        ("https://a.example/v1beta/openai", "/chat/completions", True, "/v1beta/openai/chat/completions"),
        ("https://a.example", "/messages", False, "/v1/messages"),
        ("https://a.example/anthropic", "/messages", True, "/anthropic/v1/messages"),
        ("https://a.example/v1", "/messages", True, "/v1/messages"),
    ],
)
def test_base_urls_as_providers_document_them(base, path, had_v1, expected):
    url = Upstream("a", UpstreamSettings(url=base)).url(path, had_v1=had_v1, api=api_of(path, {}))
    assert url == f"https://a.example{expected}"
