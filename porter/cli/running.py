"""What the commands that run training share: options, progress and being stopped."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import click

from porter.cli.options import Command, none_if_absent, stacked
from porter.cli.progress import showing_progress

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


class FolderThenCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Insist on `--`, or `python` would be taken for a forgotten DIR."""
        command = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, list(args))
        if not ctx.resilient_parsing and list(ctx.params["command"]) != command:
            example = f"{self.name} DIR -- python train.py"
            ctx.fail(f"Give one folder, then `--` and the command: {example}")
        return rest


def step_list(text: str) -> list[int]:
    from porter.runtime.settings import parse_steps

    return sorted(parse_steps(text))


def _seconds(text: str) -> float:
    return _quantity(text, SECONDS, "a time such as 90, 10m or 2h")


def _bytes(text: str) -> int:
    return round(_quantity(text, BYTES, "a size such as 500MB or 2GiB"))


def _quantity(text: str, units: dict[str, int], example: str) -> float:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d*)?|\.\d+) *([a-z]*)", text.strip().lower())
    if not match or match[2] not in units or not float(match[1]):
        raise ValueError(f"expected {example}, not {text!r}")
    return float(match[1]) * units[match[2]]


timeout_option = click.option(
    "--timeout",
    type=_seconds,
    metavar="TIME",
    help="Fail if a run takes longer than this, as in 90, 10m or 2h.",
)
in_place_option = click.option(
    "--in-place",
    is_flag=True,
    help="Let the command write where it normally does. By default your files stay as they are, "
    "and what it writes goes to the run's output folder.",
)


def recording_options(*, inherited: bool) -> Callable[[Command], Command]:
    """Each is None or false unless given. With `inherited`, a recording may supply the default."""
    otherwise = ", or the recording's" if inherited else ""
    return stacked(
        click.option(
            "--steps",
            type=step_list,
            metavar="N,N-N,...",
            help="The training steps to dump, counted from 0 across epochs.  "
            f"[default: 0,1,9 and each optimizer's first{otherwise}]",
        ),
        click.option(
            "--full/--no-full" if inherited else "--full",
            is_flag=True,
            default=None,
            help="Let training run to its end, and take the final weights too.",
        ),
        click.option(
            "--portable",
            is_flag=True,
            help="Draw weights and data order on the host and switch dropout off, so that runs on "
            "other devices or framework versions can be compared.",
        ),
        click.option(
            "--tensors",
            multiple=True,
            callback=none_if_absent,
            metavar="PATTERN,...",
            help=f"Dump only these names, as in 'loss,grad_*'.  [default: all{otherwise}]",
        ),
        click.option(
            "--no-history",
            "history",
            flag_value=False,
            default=True,
            help="Keep no row for each step, so that the steps which are not dumped run the "
            "script's own graph.",
        ),
        timeout_option,
        click.option(
            "--max-size",
            "max_bytes",
            type=_bytes,
            metavar="SIZE",
            help="Fail if a rank's dumps would take more than this, as in 500MB.",
        ),
        in_place_option,
        click.option(
            "--backend",
            type=click.Choice(["porter", "tfdbg_ascend", "ascend"]),
            help="Whose dumper writes the tensors.  [default: PORTER_BACKEND, or porter]",
        ),
    )


@contextmanager
def running() -> Iterator[None]:
    """Show progress, and exit through the clean-up code on a signal.

    Training has its own session, which no terminal reaches.
    """

    def stop(number: int, frame: object) -> NoReturn:
        sys.exit(128 + number)

    with ExitStack() as restore, showing_progress():
        for name in STOP_SIGNALS:
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:  # Respect `nohup`.
                restore.callback(signal.signal, number, signal.signal(number, stop))
        yield
