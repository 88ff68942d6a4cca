"""The list of commands, and how any of them ends."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from porter.cli.terminal import printable
from porter.errors import PorterError

COMMANDS = (
    "check",
    "fix",
    "explain",
    "baseline",
    "record",
    "replay",
    "verify",
    "compare",
    "runtime",
    "dumps",
    "offload-log",
    "gxnpuc",
    "completion",
)
"""Each is defined under its own name in the module of that name, and imported only to be run."""

_INTERRUPTED = 130
_BROKEN_PIPE = 141


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"porter.cli.{name}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from porter.lint.registry import suggestion

            ctx.fail(f"No such command {args[0]!r}{suggestion(args[0], COMMANDS) or '.'}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PorterError as error:
            raise _Failure("\n".join(map(printable, str(error).split("\n")))) from None
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(_BROKEN_PIPE)
        except OSError as error:
            _discard_output()
            raise _Failure(printable(str(error))) from None


def _discard_output() -> None:
    """If standard output is what failed, spare Python failing on it again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="npu-porter", message="porter %(version)s")
def porter() -> None:
    """Check, fix and verify TensorFlow and MindSpore training scripts before they reach an NPU."""
