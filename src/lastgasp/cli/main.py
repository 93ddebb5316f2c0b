"""Picks the command, and turns errors into messages."""

import sys

from lastgasp.errors import LastgaspError


def main(arguments: list[str] | None = None) -> int:
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except LastgaspError as error:
        from lastgasp.cli.output import print_error

        print_error(error)
        return error.status
    except KeyboardInterrupt:
        return 130


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["run"]:  # it starts before every program, so it skips argparse if it can
        from lastgasp.cli.run import execute_usual_form

        if (status := execute_usual_form(arguments[1:])) is not None:
            return status
    from lastgasp.cli.parser import execute

    return execute(arguments)
