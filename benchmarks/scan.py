"""How often the scan fires on ordinary conversations: `python -m benchmarks.scan DATA_DIR`."""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.recall.data import read_set
from gateway.memory.write.scan import threat_in

SETS = ("longmemeval", "locomo", "memorybank-zh", "tiny-en", "tiny-zh")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that benchmarks.recall takes")
    folder = parser.parse_args().data
    texts = {message["text"] for name in SETS for corpus in read_set(folder, name) for message in corpus.messages}
    hits = Counter(filter(None, map(threat_in, texts)))
    print(f"{hits.total()} of {len(texts)} distinct messages ({hits.total() / len(texts):.3%}): {dict(hits)}")


if __name__ == "__main__":
    main()
