"""The `judge` command. Each subcommand is a module, imported only when it is asked for."""

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from judge.grading.startup import take_over_process
from judge.records.errors import BadInput, Stop, did_you_mean
from judge.records.verdict import Verdict
from judge.records.version import VERSION

# Command name → module of this package, which defines `command`.
COMMANDS = {
    "run": "run",
    "batch": "batch",
    "bench": "bench",
    "list": "catalogue",
    "show": "show",
    "start": "start",
    "site": "site",
    "new": "new",
    "validate": "validate",
    "serve": "serve",
    "worker": "worker",
    "submit": "submit",
    "rejudge": "rejudge",
    "results": "results",
    "reset-password": "reset_password",
    "doctor": "doctor",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"no such command '{cmd_name}'; {did_you_mean(cmd_name, COMMANDS)}")
        return import_module(f"judge.cli.{COMMANDS[cmd_name]}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BadInput as error:
            complain(str(error))
            ctx.exit(2)
        except Stop as stop:
            complain(stop.message)
            ctx.exit(stop.verdict.exit_code)
        except BrokenPipeError:  # The reader has left. Click would exit with 1: a rejection.
            ctx.exit(128 + signal.SIGPIPE)
        except OSError as error:
            complain(str(error))
            ctx.exit(Verdict.JUDGE_ERROR.exit_code)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


def complain(message: str) -> None:
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    with suppress(OSError):  # The exit code still says it.
        click.echo(f"judge: {shown}", err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="judge")
def cli() -> None:
    """Judge GPU kernels against exact values, within a derived error budget."""


def main(*leading: str) -> None:
    """Runs the command line, after any `leading` words."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    take_over_process()
    try:
        cli([*leading, *sys.argv[1:]], prog_name="judge")
    except SystemExit as done:
        # Every command has cleaned up by now. An orderly exit would wait for a torch import that
        # a compile error has made needless, or spend a second in taking torch down.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        if turns := sys.modules.get("judge.runner.gpu.turns"):
            with suppress(KeyboardInterrupt):
                turns.exit_in_turn()
        os._exit(done.code if isinstance(done.code, int) else int(done.code is not None))
