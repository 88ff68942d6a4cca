"""Finding the rules, and choosing among them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from porter.errors import PorterError
from porter.lint.rule import Rule, ToolRule

FAMILIES = {
    "RND": "randomness",
    "DMP": "dump hooks",
    "OFF": "iteration offload",
    "LOG": "print, assert and summary ops",
    "NPU": "adapter options",
    "PORT": "porting",
    "GX": "gxnpuc",
    "PTR": "porter's own",
}


class RuleSelection(NamedTuple):
    """One layer of choices: a settings file, or the command line."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


@cache
def all_rules() -> tuple[type[Rule], ...]:
    """Every rule, in order of code."""
    return tuple(sorted(map(_rule_in, _rule_modules()), key=lambda rule: rule.code))


def rule_named(code_or_name: str) -> type[Rule] | None:
    return _by_code_and_name().get(code_or_name.upper())


def family(code: str) -> str:
    return code.rstrip("0123456789")


def rules_matching(selector: str) -> list[type[Rule]]:
    """The rules that a code, a name or a prefix stands for."""
    if rule := rule_named(selector):
        return [rule]
    prefix = selector.upper()
    rules = [r for r in all_rules() if r.code.startswith(prefix) and family(prefix) in FAMILIES]
    if rules or prefix in FAMILIES:
        return rules
    known = [*FAMILIES, *(word for rule in all_rules() for word in (rule.code, rule.name))]
    hint = suggestion(selector, known) or "; `porter explain` lists the rules"
    raise PorterError(f"Unknown rule '{selector}'{hint}")


def choose(*layers: RuleSelection) -> frozenset[type[Rule]]:
    """Later layers win. Within one, the narrower selector wins, and `ignore` wins a tie."""
    chosen = {rule for rule in all_rules() if not rule.opt_in}
    for layer in layers:
        if layer.select is not None:
            chosen = {rule for rule in chosen if issubclass(rule, ToolRule) and rule.always}
        steps = [(selector, False) for selector in (*(layer.select or ()), *layer.extend_select)]
        steps += [(selector, True) for selector in layer.ignore]
        for selector, ignored in sorted(steps, key=lambda step: _narrowness(step[0])):
            if ignored:
                chosen.difference_update(rules_matching(selector))
            else:
                chosen.update(selected_by(selector))
    return frozenset(chosen)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, if any is near."""
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    return f"; did you mean '{spellings[nearest[0]]}'?" if nearest else ""


def _narrowness(selector: str) -> int:
    rule = rule_named(selector)
    return len(rule.code if rule else selector)


def selected_by(selector: str) -> list[type[Rule]]:
    """The rules that a selector turns on: a prefix leaves out those that are opt-in."""
    rules = rules_matching(selector)
    if rule_named(selector) or all(rule.opt_in for rule in rules_matching(family(selector))):
        return rules
    return [rule for rule in rules if not rule.opt_in]


@cache
def _by_code_and_name() -> Mapping[str, type[Rule]]:
    return {word.upper(): rule for rule in all_rules() for word in (rule.code, rule.name)}


def _rule_modules() -> Iterator[str]:
    for root in import_module("porter.rules").__path__:
        for path in Path(root).glob("[!_.]*/[!_.]*.py"):
            yield f"porter.rules.{path.parent.name}.{path.stem}"


def _rule_in(module: str) -> type[Rule]:
    rules = [
        value
        for value in vars(import_module(module)).values()
        if isinstance(value, type) and issubclass(value, Rule) and value.__module__ == module
    ]
    if len(rules) != 1:
        raise PorterError(f"{module} must define one rule, and defines {len(rules)}")
    return rules[0]
