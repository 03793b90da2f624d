"""Runs `memory-gateway serve` once for each line of its input, forked after the imports, so a start costs little."""

import json
import os
import sys
import traceback
from pathlib import Path

import uvloop  # noqa: F401

import gateway.cli.commands.run
from gateway.recall.text.terms import warm_up
from gateway.store.tables import TABLES


def serve(log, environ, arguments):
    with Path(log).open("wb") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ.update(environ)
    sys.argv = ["memory-gateway", "serve", "--port", "0", *arguments]
    try:
        gateway.cli.main()
    except SystemExit as stop:
        print(stop.code or "", flush=True)
        os._exit(bool(stop.code))
    finally:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    warm_up()
    for table in TABLES:
        table.adapter  # noqa: B018
    for line in sys.stdin:
        if (pid := os.fork()) == 0:
            serve(**json.loads(line))
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
