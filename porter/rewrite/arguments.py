"""Changing the keyword arguments of a call or the parameters of a function, in their layout."""

from collections.abc import Mapping
from functools import reduce

import libcst as cst

from porter.rewrite.nodes import comments, parenthesized, source_of

Space = cst.BaseParenthesizableWhitespace
LineBreak = cst.ParenthesizedWhitespace
_TIGHT = cst.SimpleWhitespace("")


def with_keywords(call: cst.Call, values: Mapping[str, cst.BaseExpression], room: int) -> cst.Call:
    """Add arguments after the others, but before a closing `**kwargs`.

    `room` is how many characters fit on the line of the last argument.
    """
    equals = [arg.equal for arg in call.args if isinstance(arg.equal, cst.AssignEqual)]
    is_spaced = equals and all(map(cst.AssignEqual().deep_equals, equals))
    equal = cst.AssignEqual() if is_spaced else cst.AssignEqual(_TIGHT, _TIGHT)
    added = [
        cst.Arg(parenthesized(value, "f(k=", ")"), cst.Name(keyword), equal)
        for keyword, value in values.items()
    ]
    separator = _separator(call, fits=sum(len(f", {source_of(arg)}") for arg in added) <= room)
    args = list(call.args)
    if len(args) == 1 and isinstance(args[0].value, cst.GeneratorExp):
        args[0] = args[0].with_changes(value=parenthesized(args[0].value, "f(", ", k=0)"))
    for new in added:
        index = len(args)
        while index and args[index - 1].star == "**":
            index -= 1
        if index < len(args):
            args.insert(index, new.with_changes(comma=cst.Comma(whitespace_after=separator)))
        else:
            args[-1:] = _appended(args[-1], new, separator) if args else [new]
    return call.with_changes(args=args)


def with_keyword_renamed(call: cst.Call, keyword: str, name: str) -> cst.Call:
    old = call.args[_position(call, keyword)]
    args = [arg.with_changes(keyword=cst.Name(name)) if arg is old else arg for arg in call.args]
    return call.with_changes(args=args)


def without_keyword(call: cst.Call, keyword: str) -> cst.Call:
    """Take out an argument and its comma. The comments around it stay."""
    index = _position(call, keyword)
    args = list(call.args)
    old = args.pop(index)
    before = _spaces_before(call)[index]
    after = [old.whitespace_after_arg]
    if isinstance(old.comma, cst.Comma):
        after[:0] = old.comma.whitespace_before, old.comma.whitespace_after
    space = reduce(_joined, after, before)
    if index == 0:
        return call.with_changes(args=args, whitespace_before_args=space)
    previous = args[index - 1]
    comma = cst.ensure_type(previous.comma, cst.Comma)
    if isinstance(old.comma, cst.Comma) or any(comments(comma)):
        args[index - 1] = previous.with_changes(comma=comma.with_changes(whitespace_after=space))
    else:
        no_comma = cst.MaybeSentinel.DEFAULT
        args[index - 1] = previous.with_changes(comma=no_comma, whitespace_after_arg=after[0])
    return call.with_changes(args=args)


def with_parameter(parameters: cst.Parameters, name: str) -> cst.Parameters:
    """Add `name=None`, which takes over the comma and the space after the last parameter."""
    *others, last = parameters.params
    equal, none = cst.AssignEqual(_TIGHT, _TIGHT), cst.Name("None")
    new = last.with_changes(name=cst.Name(name), annotation=None, equal=equal, default=none)
    last = last.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=_TIGHT)
    return parameters.with_changes(params=[*others, last, new])


def _position(call: cst.Call, keyword: str) -> int:
    return [arg.keyword and arg.keyword.value for arg in call.args].index(keyword)


def _spaces_before(call: cst.Call) -> list[Space]:
    """The white space before each argument."""
    commas = (cst.ensure_type(arg.comma, cst.Comma) for arg in call.args[:-1])
    spaces = [call.whitespace_before_args, *(comma.whitespace_after for comma in commas)]
    return spaces[: len(call.args)]


def _separator(call: cst.Call, fits: bool) -> Space:
    """A line break like the call's own, if each new argument should have a line to itself."""
    spaces = _spaces_before(call)
    last = next((space for space in reversed(spaces) if "\n" in source_of(space)), None)
    if last is None or (fits and last is not spaces[-1]):
        return cst.SimpleWhitespace(" ")
    if isinstance(last, LineBreak):
        return LineBreak(indent=last.indent, last_line=last.last_line)
    return LineBreak(last_line=cst.SimpleWhitespace(source_of(last).rpartition("\n")[2]))


def _appended(last: cst.Arg, new: cst.Arg, separator: Space) -> list[cst.Arg]:
    """Hand the space before `)` on to `new`. Comments stay on the line that they were on."""
    comma = last.comma if isinstance(last.comma, cst.Comma) else None
    tail = last.whitespace_after_arg
    if comma and tail.empty:
        tail = comma.whitespace_after
    if isinstance(tail, LineBreak) and isinstance(separator, LineBreak):
        tail, separator = _ending_as(separator, tail), _ending_as(tail, separator)
    joint = (comma or cst.Comma()).with_changes(whitespace_after=separator)
    last = last.with_changes(comma=joint, whitespace_after_arg=_TIGHT)
    if comma:
        return [last, new.with_changes(comma=cst.Comma(whitespace_after=tail))]
    return [last, new.with_changes(whitespace_after_arg=tail)]


def _joined(left: Space, right: Space) -> Space:
    """One space with the comments of two."""
    if not isinstance(left, LineBreak) or not isinstance(right, LineBreak):
        return right if isinstance(right, LineBreak) else left
    comment = right.first_line.comment
    own_line = [cst.EmptyLine(left.indent, left.last_line, comment)] if comment else []
    lines = [*left.empty_lines, *own_line, *right.empty_lines]
    return _ending_as(left, right).with_changes(empty_lines=lines)


def _ending_as(space: LineBreak, model: LineBreak) -> LineBreak:
    return space.with_changes(indent=model.indent, last_line=model.last_line)
