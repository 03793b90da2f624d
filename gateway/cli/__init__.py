"""The command line."""

import io
import sys
from contextlib import ExitStack

from gateway.cli.commands import app
from gateway.core.errors import GatewayError
from gateway.core.text import printable

after_command = ExitStack()  # what is left to do when the command has ended, however it ends


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows a pipe has a code page, in which most text has no place
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        with after_command:
            app(prog_name="memory-gateway", windows_expand_args=False)  # or a glob such as `notes-*` names files
    except GatewayError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:
        sys.exit(f"Error: {printable(f'{error.filename}: ' if error.filename else '')}{error.strerror or error}")
