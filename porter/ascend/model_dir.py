"""How the model function of an NPUEstimator can know the model's folder.

A plain Estimator copies its `model_dir` into the config that the function gets. NPUEstimator hands
over the script's own config, in which `model_dir` is None unless the script put it there.
"""

import ast

from porter.analysis import syntax
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import NONE, Const, Function, Partial, Value
from porter.ascend.npu_estimator import Spec, specs
from porter.lint.editing import at, before, insert, text
from porter.rewrite.edits import AddParameter, Code, Edit, Replace

FALLBACK = '"summaries"'
_MODEL_DIR_POSITIONS = {"NPURunConfig": 2, "replace": None}


def folder_expression(program: Program, spec: Spec) -> tuple[str, list[Edit]]:
    """Text that gives the folder at the spec and is never None, and the edits that it needs."""
    sharing = [s for s in specs(program) if s.call.node is spec.call.node and s.has_npu_estimator]
    names = {_name_of_folder(each) for each in sharing}
    name = names.pop() if len(names) == 1 else None
    if name and all(_is_text(given_folder(each)) for each in sharing):
        return name, []
    parameter = _config_parameter(spec)
    passings = [pass_folder(each) for each in sharing]
    if parameter is not None and None not in passings and any(map(given_folder, sharing)):
        edits = [*parameter, *(edit for each in passings for edit in each or ())]
        is_known = all(_is_text(given_folder(each)) for each in sharing)
        return "config.model_dir" + ("" if is_known else f" or {FALLBACK}"), edits
    is_alone = len({each.estimator for each in sharing}) == 1
    if is_alone and spec.estimator and (owner := spec.call.spell(spec.estimator)):
        return f"{owner}.model_dir", []
    return f"{name} or {FALLBACK}" if name else FALLBACK, []


def function_without_folder(spec: Spec) -> ast.FunctionDef | None:
    """The model function, if it takes a `config` whose `model_dir` is certainly None."""
    function = _model_function(spec) if spec.has_npu_estimator else None
    is_missing = function and _takes_config(function) and _folder_in(_config(spec)) is NONE
    return function if is_missing else None


def _model_function(spec: Spec) -> ast.FunctionDef | None:
    """The function that makes the spec, if the Estimator calls it and leaves `config` to it."""
    function = spec.call.frame.function
    given = spec.estimator.argument("model_fn", 0) if spec.estimator else None
    if not (function and given and isinstance(function.node, ast.FunctionDef)):
        return None
    for option in given.options:
        while isinstance(option, Partial) and "config" not in option.kwargs and not option.wrapper:
            option = option.target
        if not (isinstance(option, Function) and option.node is function.node):
            return None
    stores = (n for n in ast.walk(function.node) if isinstance(getattr(n, "ctx", None), ast.Store))
    return None if any(getattr(n, "id", "") == "config" for n in stores) else function.node


def _takes_config(function: ast.FunctionDef) -> bool:
    return any(parameter.arg == "config" for parameter in function.args.args)


def pass_folder(spec: Spec) -> list[Edit] | None:
    """Put the folder that the Estimator is given into its config as well."""
    estimator = spec.estimator
    assert estimator
    folder, held = estimator.argument("model_dir", 1), _folder_in(_config(spec))
    if not folder or _is_none(folder) or held is folder or _is_text(held):
        return []
    node, config = estimator.argument_node("model_dir", 1), estimator.argument_node("config", 2)
    if not (node and config and syntax.is_always_evaluated(estimator.node, estimator.statement)):
        return None
    quoted = (text(estimator, node), text(estimator, config))
    edits: list[Edit] = []
    given = "${0}"
    if not (_is_text(folder) and syntax.is_reference(node)):
        # The adapter compares the two values, and `replace` does not turn a path into text.
        given = "${fresh:model_folder}"
        code = Code(f"{given} = ${{tensorflow.compat.v1.compat.path_to_str}}(${{0}})", quoted[:1])
        edits += [insert(before(estimator), code), Replace(at(estimator, node), Code(given))]
    if held is not NONE:
        if not syntax.is_reference(config):
            return None
        given += " or ${1}.model_dir"
    code = Code(f"${{it}}.replace(model_dir={given})", quoted)
    return [*edits, Replace(at(estimator, config), code)]


def _config_parameter(spec: Spec) -> list[Edit] | None:
    """The edits after which `config` is the Estimator's config in the model function."""
    function = _model_function(spec)
    if function is None or _takes_config(function):
        return [] if function else None
    signature = function.args
    has_stars = signature.vararg or signature.kwonlyargs or signature.kwarg
    is_taken = any(isinstance(n, ast.Name) and n.id == "config" for n in ast.walk(function))
    if has_stars or not signature.args or is_taken:
        return None
    return [AddParameter(at(spec.call, function), "config")]


def _name_of_folder(spec: Spec) -> str | None:
    """A name for a folder that is text or None. Any other value may be a path object."""
    folder = given_folder(spec)
    if folder is None or not (_is_text(folder) or folder.default is None):
        return None
    return spec.call.spell(folder) or (repr(folder.default) if type(folder) is Const else None)


def given_folder(spec: Spec) -> Value | None:
    """What the script gives as the folder, in either place."""
    given = [spec.estimator and spec.estimator.argument("model_dir", 1), _folder_in(_config(spec))]
    known = [value for value in given if value and not _is_none(value)]
    return next((value for value in known if value.default is not None), next(iter(known), None))


def _config(spec: Spec) -> Value:
    return (spec.estimator and spec.estimator.argument("config", 2)) or Value()


def _folder_in(config: Value) -> Value:
    """A config's `model_dir`: `NONE` if it has none, and an unknown value if that is not seen."""
    found = []
    for option in config.options:
        if not isinstance(option, Call) or option.name not in _MODEL_DIR_POSITIONS:
            return Value()
        given = option.argument("model_dir", _MODEL_DIR_POSITIONS[option.name])
        if not given and option.is_open:
            return Value()
        found.append(given or (_folder_in(option.receiver) if option.receiver else NONE))
    return NONE if all(map(_is_none, found)) else found[0] if len(set(found)) == 1 else Value()


def _is_none(value: Value) -> bool:
    return type(value) is Const and value.default is None


def _is_text(value: Value | None) -> bool:
    return value is not None and isinstance(value.default, str)
