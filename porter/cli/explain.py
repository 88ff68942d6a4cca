"""`porter explain`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import indent

import click

from porter.cli.completion import complete_rules
from porter.cli.rule_docs import description, example_text, gist, markdown_page, wrap
from porter.cli.terminal import say
from porter.lint.registry import FAMILIES, all_rules, family, rule_named, rules_matching
from porter.lint.rule import Rule


@click.command()
@click.argument("selector", required=False, metavar="[CODE]", shell_complete=complete_rules)
@click.option("--markdown", is_flag=True, help="Print the rules in full, as a Markdown page.")
def explain(selector: str | None, markdown: bool) -> None:
    """List the rules, or show one.

    CODE is a rule's code or name. A prefix, such as RND, lists the rules of that family.
    """
    rules = rules_matching(selector) if selector else all_rules()
    if markdown:
        say("\n\n".join(markdown_page(rules)))
    elif selector and (rule := rule_named(selector)):
        say("\n\n".join(_page(rule)))
    elif rules:
        say("\n\n".join(_listing(rules)))
    else:
        say(f"No rule starts with {selector}.")


def _listing(rules: Sequence[type[Rule]]) -> Iterator[str]:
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
    return f"{click.style(title, bold=True)}\n{indent(body, '    ')}"
