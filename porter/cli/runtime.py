"""`porter runtime`."""

import shlex

import click

import porter
from porter.cli.terminal import printable


@click.command()
@click.argument("directory", type=click.Path(readable=False), metavar="DIR")
def runtime(directory: str) -> None:
    """Copy porter_runtime into DIR, to record on a machine without porter.

    With DIR on PYTHONPATH, any training script records into the folder that PORTER_DUMP_DIR names.
    The runtime needs only Python 3.7, NumPy and the script's framework.
    """
    package = porter.copy_runtime(directory)
    folder = shlex.quote(str(package.parent.absolute()))
    for line in (
        f"The runtime is in {package}. To record with it:",
        f'  export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}"',
        '  PORTER_DUMP_DIR="$PWD/recording" PORTER_STOP=1 python train.py',
    ):
        click.echo(printable(line))
