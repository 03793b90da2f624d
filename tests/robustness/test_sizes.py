"""Small input that would take much room once it is unpacked and parsed."""

import gzip
import io
import zipfile

import pytest
from aiohttp import web

from gateway.core.jsonio import MAX_VALUES
from tests.robustness.helpers import post

EMPTY_OBJECTS = b'{"model":"m","prompt_cache_key":"k","messages":[],"x":[' + b"{}," * (MAX_VALUES // 2) + b"{}]}"


@pytest.mark.parametrize(("session", "status"), [("work", "degraded; reason=too-many-values"), ("other", "off; ")])
async def test_millions_of_values_pass_unparsed(start_gateway, aiohttp_raw_server, monkeypatch, session, status):
    async def answer(request):
        return web.Response()

    gateway = await start_gateway(str((await aiohttp_raw_server(answer)).make_url("/v1")))
    monkeypatch.setattr("gateway.core.jsonio.loads", lambda raw: pytest.fail("it was parsed"))
    response = await post(
        gateway, gzip.compress(EMPTY_OBJECTS, 1), session=session, headers={"Content-Encoding": "gzip"}
    )
    assert response.status == 200 and response.headers["X-Memory"].startswith(status)


async def test_the_api_refuses_them(gateway):
    assert (await gateway.http.post("/api/memory/sign-in", data=io.BytesIO(b" " * 2**21))).status == 413
    assert (
        await gateway.http.post("/api/memory/put", data=io.BytesIO(EMPTY_OBJECTS), headers=gateway.admin)
    ).status == 413


def test_import_refuses_a_zip_that_unpacks_to_a_thousand_times_its_size(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", b"[" + b"{}," * 12_000_000 + b"{}]")
    assert "times its size" in cli("import", tmp_path / "export.zip", ok=False).err
