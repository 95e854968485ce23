"""Given [challenge directory, file] on a line, writes the statement and answers with a line."""

import json
import logging
import os
import sys
from pathlib import Path

from judge.records.errors import BadInput
from judge.server.directory import write_private
from judge.server.logs import start_logging


def main() -> None:
    os.nice(10)
    start_logging()
    # What a challenge prints must not pass for an answer.
    answers = os.dup(1)
    os.dup2(2, 1)
    from judge.challenge.catalogue import load_challenge
    from judge.present.statement import statement_html

    for line in sys.stdin:
        directory, file = map(Path, json.loads(line))
        try:
            write_private(file, statement_html(load_challenge(directory)))
        except BadInput as error:
            logging.getLogger("judge.server.statements").error("%s", error)
        try:
            os.write(answers, b"\n")
        except BrokenPipeError:
            return


if __name__ == "__main__":
    main()
