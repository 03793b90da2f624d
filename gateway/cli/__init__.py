"""The command line. A command imports what it needs when it runs, so that `--help` stays quick."""

import sys

from gateway.core.errors import GatewayError


def main() -> None:
    from gateway.cli import afterwards
    from gateway.cli.commands import app
    from gateway.cli.output import printable

    try:
        try:
            app(prog_name="memory-gateway")
        finally:
            afterwards.finish()
    except GatewayError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:
        sys.exit(f"Error: {printable(f'{error.filename}: ' if error.filename else '')}{error.strerror or error}")
