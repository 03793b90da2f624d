import ssl
import sys
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from multidict import CIMultiDict
from yarl import URL

from gateway.upstream.client import Client, Proxies, UpstreamError, _system_trust

PROXY, SOCKS = "http://proxy.example:3128", "socks5://me:hunter2@proxy.example"


@pytest.mark.parametrize(
    ("environ", "url", "expected"),
    [
        ({"ALL_PROXY": PROXY}, "https://models.example", PROXY),
        ({"all_proxy": SOCKS, "https_proxy": "proxy.example:3128"}, "https://models.example", PROXY),
        ({"HTTP_PROXY": PROXY}, "https://models.example", None),
        ({"ALL_PROXY": SOCKS, "NO_PROXY": ".example"}, "https://models.example", None),
        *(({"ALL_PROXY": SOCKS}, f"http://{host}:11434", None) for host in ("localhost", "127.0.0.2", "[::1]")),
    ],
)
def test_the_proxy_for_a_url(environ, url, expected):
    assert Proxies(environ).for_url(URL(url)) == expected


def test_a_socks_proxy_is_not_passed_over_in_silence():
    with pytest.raises(UpstreamError, match="SOCKS") as raised:
        Proxies({"ALL_PROXY": SOCKS}).for_url(URL("https://models.example"))
    assert "hunter2" not in str(raised.value)


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


async def test_through_truststore_a_certificate_counts_only_once_it_is_trusted(aiohttp_server, monkeypatch, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate := self_signed(tmp_path / "server.pem"))
    server = await aiohttp_server(web.Application(), ssl=context)

    async def status():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "darwin")
            patch.setattr("gateway.upstream.client._system_trust", _system_trust.__wrapped__)
            client = Client({})
        try:
            return (await client.send("GET", f"https://localhost:{server.port}/", CIMultiDict(), b"")).status
        finally:
            await client.close()

    with pytest.raises(UpstreamError, match="not trusted"):
        await status()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert await status() == 404
