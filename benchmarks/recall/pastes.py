"""Long pastes that have nothing to do with any store: code and prose from Python's own library."""

import random
import re
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

WORDS = 2000
EACH_KIND = 30


def make_pastes() -> list[str]:
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[i-z]*.py"))
    code = "\n".join(module.read_text(encoding="utf-8") for module in modules)
    prose = "\n".join(topics.values())
    rng = random.Random(0)
    pastes = []
    for source in (code, prose):
        starts = [word.start() for word in re.finditer(r"\S+", source)]
        for first in rng.sample(range(len(starts) - WORDS), EACH_KIND):
            pastes.append(source[starts[first] : starts[first + WORDS]].strip())
    return pastes
