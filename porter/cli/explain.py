"""`porter explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from inspect import cleandoc
from itertools import groupby
from typing import TYPE_CHECKING

import click

from porter.cli.completion import complete_rules
from porter.cli.terminal import say

if TYPE_CHECKING:
    from porter.lint.rule import Example, Rule


@click.command()
@click.argument("selector", required=False, metavar="[CODE]", shell_complete=complete_rules)
@click.option("--markdown", is_flag=True, help="Print the rules in full, as a Markdown page.")
def explain(selector: str | None, markdown: bool) -> None:
    """List the rules, or show one.

    CODE is a rule's code or name. A prefix, such as RND, lists the rules of that family.
    """
    from porter.lint.registry import all_rules, rule_named, rules_matching

    rules = rules_matching(selector) if selector else all_rules()
    if markdown:
        from porter.cli.reference import reference

        say("\n\n".join(reference(rules)))
    elif selector and (rule := rule_named(selector)):
        say("\n\n".join(_page(rule)))
    elif rules:
        say("\n\n".join(_listing(rules)))
    else:
        say(f"No rule starts with {selector}.")


def _listing(rules: Sequence[type[Rule]]) -> Iterator[str]:
    from porter.lint.registry import FAMILIES, family

    codes, names = max(len(rule.code) for rule in rules), max(len(rule.name) for rule in rules)
    for prefix, members in groupby(rules, key=lambda rule: family(rule.code)):
        lines = [click.style(f"{prefix}: {FAMILIES[prefix]}", bold=True)]
        for rule in members:
            finds = gist(rule) + " (opt-in)" * rule.opt_in
            lines.append(f"  {rule.code:{codes}}  {rule.name:{names}}  {rule.severity:7}  {finds}")
        yield "\n".join(lines)


def _page(rule: type[Rule]) -> Iterator[str]:
    kind = rule.severity + (", runs only when selected" if rule.opt_in else "")
    yield f"{click.style(f'{rule.code} {rule.name}', bold=True)} ({kind})"
    yield description(rule)
    yield _section("Why it matters", wrap(rule.why))
    for title, examples in (("Reported", rule.bad), ("Accepted", rule.good)):
        if examples:
            yield _section(title, example_text(examples[0]))
    yield _section("Fix", wrap(rule.fix_safety))
    yield _section("Source", wrap(rule.source))


def _section(title: str, body: str) -> str:
    from textwrap import indent

    return f"{click.style(title, bold=True)}\n{indent(body, '    ')}"


def description(rule: type[Rule]) -> str:
    return cleandoc(rule.__doc__ or "")


def gist(rule: type[Rule]) -> str:
    return description(rule).partition("\n")[0]


def wrap(text: str) -> str:
    from textwrap import fill

    return fill(" ".join(text.split()), 96, break_long_words=False, break_on_hyphens=False)


def example_text(example: Example | bytes) -> str:
    from textwrap import dedent

    if isinstance(example, bytes):
        example = example.decode("ascii", "backslashreplace")
    if isinstance(example, str):
        return dedent(example).strip("\n").replace("\0", r"\x00")
    return "\n\n".join(f"# {name}\n{example_text(text)}" for name, text in example.items())
