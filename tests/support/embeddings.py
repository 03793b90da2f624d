"""A fake provider of embeddings. Its model knows a few subjects, each by words that keywords would not connect."""

import asyncio
import re
import zlib

import numpy as np
from aiohttp import web

SUBJECTS = {
    "nuts": ("peanuts", "satay"),
    "boats": ("kayak", "paddling"),
    "pets": ("terrier", "puppy"),
    "strings": ("cello", "rosin"),
}


def vector_of(text, weights="first", dimensions=384):
    def direction(name):
        return np.random.default_rng(zlib.crc32(f"{weights} {name}".encode())).normal(size=dimensions)

    words = re.findall(r"\w+", text.lower())
    subjects = [direction(name) for name, known in SUBJECTS.items() if set(known) & set(words)]
    # As with many real models, any two texts come out rather alike.
    return 2 * direction("every text") + 0.5 * direction(text) + sum(subjects)


class Embeddings:
    def __init__(self):
        self.url = ""
        self.texts = []  # all that it was sent
        self.keys = set()
        self.model = {}  # arguments of `vector_of`
        self.fault = None  # gives a response in place of the right one, or None
        self.answering = asyncio.Event()
        self.answering.set()
        self.app = web.Application()
        self.app.router.add_post("/v1/embeddings", self._handle)

    def settings(self, *, local=True, more=""):
        upstream = f'[upstreams.vectors]\nurl = "{self.url}"\nlocal = {str(local).lower()}\napi_key_env = "VECTOR_KEY"'
        return f'{upstream}\n[embeddings]\nmodel = "tiny"\nupstream = "vectors"\n{more}\n[recall]\nprofile_chars = 0\n'

    def was_sent(self, word):
        return any(word in text for text in self.texts)

    async def _handle(self, request):
        body = await request.json()
        if body.keys() != {"model", "input"} or not body["input"] or not all(body["input"]):
            raise web.HTTPBadRequest
        self.texts += body["input"]
        self.keys.add(request.headers.get("Authorization"))
        await self.answering.wait()
        if self.fault and (response := self.fault()) is not None:
            return response
        data = [
            {"object": "embedding", "index": index, "embedding": vector_of(text, **self.model).round(4).tolist()}
            for index, text in enumerate(body["input"])
        ]
        return web.json_response({"object": "list", "model": body["model"], "data": data[::-1]})
