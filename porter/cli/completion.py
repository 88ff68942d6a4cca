"""`porter completion`, and what the shell is offered."""

import click
from click.shell_completion import CompletionItem, get_completion_class

from porter.lint.registry import FAMILIES, all_rules


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, /, shell: str) -> None:
    """Print a script that completes commands, flags and rules in a shell.

    \b
    bash, in ~/.bashrc:    eval "$(porter completion bash)"
    zsh, in ~/.zshrc:      eval "$(porter completion zsh)"
    fish, in config.fish:  porter completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "porter", "_PORTER_COMPLETE").source())


def complete_rules(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    """Families and codes, and names once a letter is typed. In a list, the last is completed."""
    earlier, comma, start = typed.rpartition(",")
    words = FAMILIES | {rule.code: rule.name for rule in all_rules()}
    if start:
        words |= {rule.name: rule.code for rule in all_rules()}
    matches = [word for word in words if word.startswith(start)]
    matches = matches or [word for word in words if word.lower().startswith(start.lower())]
    return [CompletionItem(earlier + comma + word, help=words[word]) for word in matches]
