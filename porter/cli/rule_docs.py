"""The documentation of a rule as text, and of all rules as the page `docs/rules.md`."""

import re
from collections.abc import Iterator, Sequence
from inspect import cleandoc
from itertools import groupby
from textwrap import dedent, fill

from porter.lint.registry import FAMILIES, family
from porter.lint.rule import DocumentRule, Example, Rule


def description(rule: type[Rule]) -> str:
    return cleandoc(rule.__doc__ or "")


def gist(rule: type[Rule]) -> str:
    return description(rule).partition("\n")[0]


def wrap(text: str) -> str:
    return fill(" ".join(text.split()), 96, break_long_words=False, break_on_hyphens=False)


def example_text(example: Example | bytes) -> str:
    if isinstance(example, bytes):
        example = example.decode("ascii", "backslashreplace")
    if isinstance(example, str):
        return dedent(example).strip("\n").replace("\0", r"\x00")
    return "\n\n".join(f"# {name}\n{example_text(text)}" for name, text in example.items())


def markdown_page(rules: Sequence[type[Rule]]) -> Iterator[str]:
    """The page's blocks: an index, then each family in full."""
    yield "# Rules"
    yield "Written from the rules by `porter explain --markdown`. `porter explain CODE` shows one."
    ordered = sorted(rules, key=lambda rule: list(FAMILIES).index(family(rule.code)))
    yield "\n".join(
        ["| Code | Name | Severity | Finds |", "|---|---|---|---|", *map(_row, ordered)]
    )
    for prefix, members in groupby(ordered, key=lambda rule: family(rule.code)):
        yield f"## {prefix}: {FAMILIES[prefix]}"
        for rule in members:
            yield from _entry(rule)


def _row(rule: type[Rule]) -> str:
    finds = _prose(gist(rule)).replace("|", r"\|")
    link = f"[{rule.code}](#{rule.code.lower()}-{rule.name})"
    return f"| {link} | {rule.name} | {rule.severity}{', opt-in' * rule.opt_in} | {finds} |"


def _entry(rule: type[Rule]) -> Iterator[str]:
    yield f"### {rule.code} {rule.name}"
    yield _prose(description(rule))
    yield wrap(f"**Why it matters.** {_prose(rule.why)}")
    language = "yaml" if issubclass(rule, DocumentRule) else "python"
    for title, examples in (("Reported", rule.bad), ("Accepted", rule.good)):
        if examples:
            yield f"{title}:\n\n```{language}\n{example_text(examples[0])}\n```"
    yield wrap(f"**Fix.** {_prose(rule.fix_safety)}")
    yield wrap(f"**Source.** {_prose(rule.source)}")


def _prose(text: str) -> str:
    """Rules mark up only code, so other signs that Markdown reads are meant as they stand."""
    return re.sub(r"(`[^`]*`)|[<*]|\b_", lambda match: match[1] or f"\\{match[0]}", text)
