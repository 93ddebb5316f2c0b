"""`reduce --input`: runs the reduction of data, and reports it."""

import argparse
import sys

from lastgasp.cli.output import check_json_path, write_json
from lastgasp.cli.trial_options import open_runner, trial_of
from lastgasp.errors import LastgaspError
from lastgasp.record.crash import Result
from lastgasp.reduce.data import reduce_input
from lastgasp.render.inputs import format_input_reduction
from lastgasp.render.text import Screen, write


def execute(options: argparse.Namespace) -> int:
    check_json_path(options.json)
    trial = trial_of(options.command)
    with open_runner(options, outputs=[options.output]) as runner:
        try:
            result = reduce_input(runner, trial, options.input, options.output)
        except LastgaspError as error:
            if runner.count:  # before the first trial, the refusal may be about this very file
                crashes = runner.references[:1]
                partial = Result(crashes=crashes, trials=runner.count, notes=[error.problem])
                write_json(options.json, partial)
            raise
    write_json(options.json, result)
    write(sys.stdout, format_input_reduction(result, Screen.of(sys.stdout)))
    return 130 if result.stopped == "interrupt" else 0
