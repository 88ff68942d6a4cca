"""The edits that add each part of a recipe. Each function gives None where it cannot be sure."""

import ast
from collections.abc import Iterable
from itertools import pairwise

from porter.analysis import syntax
from porter.analysis.dataflow import ancestors, calls_among, makers
from porter.analysis.trace import Call, Site
from porter.analysis.values import Const, Sequence, leaves
from porter.ascend.offload.recipes import DATA_OFFLOAD, OP_NAME, Recipe
from porter.ascend.options import LOOP_SIZE, Option, OptionValue
from porter.ascend.packages import adapter_name, if_installed, is_ported
from porter.frameworks.tensorflow.estimators import train_op
from porter.frameworks.tensorflow.graphs import name_scope_of
from porter.frameworks.tensorflow.training import fetches, updates
from porter.lint.editing import after, at, before, insert, text
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Replace, SetArgument

_DEFAULT_SIZE = 10
_HOOK = "estimator.npu.npu_hook.SetIterationsVarHook"
_ENTRIES = "graph_options.rewrite_options.custom_optimizers"
_REWRITES_OFF = (
    "${fresh:rewrites} = ${fresh:session_config}.graph_options.rewrite_options",
    "${fresh:rewrites}.remapping = ${fresh:rewrites}.memory_optimization = ${fresh:rewrites}.OFF",
)
_LINES = {
    DATA_OFFLOAD: f'.parameter_map["{DATA_OFFLOAD}"].b = True',
    LOOP_SIZE: f'.parameter_map["{LOOP_SIZE}"].i = ${{0}}',
}
_OPERATIONS = ("minimize", "apply_gradients", "group", "no_op")


def size_at(site: Site, size: OptionValue | None, options: Options) -> str | None:
    """N as it can be written at `site`, in the author's words if possible."""
    if size is None:
        return str(options.iterations_per_loop or _DEFAULT_SIZE)
    if size.node and site.reads_like(size.site, size.node):
        return text(size.site, size.node)
    return site.spell(size.value) or (str(size.number) if type(size.value) is Const else None)


def add_options(recipe: Recipe, keys: list[str], options: Options) -> list[Edit] | None:
    """Set options on the NpuOptimizer entry of the run's session, making what is not there."""
    others = iter(recipe.options + recipe.stray_options)
    if entry := recipe.option(LOOP_SIZE) or recipe.option("name") or next(others, None):
        return _beside(recipe, entry, keys, options)
    if recipe.kind == "session":
        sessions = makers(recipe.call.receiver)
        is_one = len(sessions) == 1 and "Session" in sessions[0].name
        return _new_entry(recipe, sessions[0], "config", options) if is_one else None
    holders = (
        recipe.run.configs or _wrappers(recipe, "npu_run_config_init") or recipe.run.constructors
    )
    return all_of(_new_entry(recipe, holder, "session_config", options) for holder in holders)


def pass_size(recipe: Recipe, calls: list[Call], options: Options) -> list[Edit] | None:
    """Give each call N as its `iterations_per_loop`."""
    sizes = [(call, size_at(call, recipe.size, options)) for call in calls]
    return all_of(
        [SetArgument(at(call), LOOP_SIZE, Code("${0}", (size,)))] if size else None
        for call, size in sizes
    )


def all_of(parts: Iterable[list[Edit] | None]) -> list[Edit] | None:
    found = list(parts)
    return [edit for part in found for edit in part or ()] if all(found) else None


def add_hook(recipe: Recipe, options: Options) -> list[Edit] | None:
    plan, position = recipe.run.plan, recipe.run.hooks_position
    size = plan and size_at(plan, recipe.size, options)
    if not plan or not size:
        return None
    node, given = plan.argument_node("hooks", position), plan.argument("hooks", position)
    if not node and (given or plan.is_open):
        return None
    edits: list[Edit] = []
    if is_ported(recipe.program):
        hook = adapter_name(recipe.program, options, plan, _HOOK)
        edits += hook.edits
        added = f"[{hook.template}(${{0}})]"
    elif syntax.is_always_evaluated(plan.node, plan.statement):
        added = "${fresh:offload_hooks}"
        use, otherwise = added + " = [%s(${0})]", added + " = []"
        code = if_installed(recipe.program, options, _HOOK, use, otherwise)
        edits.append(insert(before(plan), Code(code, (size,))))
    else:
        return None
    if not node or isinstance(node, ast.Constant):
        template = added
    elif given and all(
        o.type == "list" or getattr(o, "name", "") == "npu_hooks_append" for o in given.options
    ):
        template = "${it} + " + added
    else:
        template = "${builtins.list}(${it} or []) + " + added
    return [*edits, SetArgument(at(plan), "hooks", Code(template, (size,)), position)]


def name_train_op(spec: Call) -> list[Edit] | None:
    node = spec.argument_node("train_op", 3)
    if node is None:
        return None
    name = f"{OP_NAME}/" if name_scope_of(spec) else OP_NAME
    group = f'${{tensorflow.group}}(${{it}}, name="{name}")'
    if isinstance(node, ast.Call) or _is_only_for_training(spec, node):
        return [Replace(at(spec, node), Code(group))]
    if not syntax.is_reference(node):
        return None
    guarded = Code(f"None if ${{0}} is None else {group}", (text(spec, node),))
    return [Replace(at(spec, node), guarded)]


def fetched_operation(recipe: Recipe) -> ast.expr | None:
    """The expression for the train op in a `Session.run`, if there is exactly one."""
    node, value = recipe.call.argument_node("fetches", 0), fetches(recipe.call)
    if node is None or value is None:
        return None
    pairs = [(node, value)]
    if isinstance(node, ast.List | ast.Tuple) and isinstance(value, Sequence) and value.exact:
        pairs = list(zip(node.elts, value.inputs, strict=False))
    made = set(updates(recipe.program))
    found = [
        (part, item)
        for part, item in pairs
        if not made.isdisjoint(ancestors([item], stop=lambda v: getattr(v, "name", "") == "run"))
    ]
    if len(found) != 1 or not syntax.is_reference(found[0][0]):
        return None
    part, item = found[0]
    is_operation = all(getattr(option, "name", "") in _OPERATIONS for option in item.options)
    return part if is_operation else None


def _beside(recipe: Recipe, entry: Option, keys: list[str], options: Options) -> list[Edit] | None:
    store, node = entry.store, entry.entry_node
    size = size_at(store, recipe.size, options) if LOOP_SIZE in keys else ""
    if node is None or size is None or not syntax.is_reference(node):
        return None
    quoted = size, text(store, node)
    return [
        insert(after(store), Code("${1}" + _LINES[key], quoted), n)
        for n, key in enumerate(_LINES)
        if key in keys
    ]


def _new_entry(recipe: Recipe, holder: Call, keyword: str, options: Options) -> list[Edit] | None:
    """Build a session config with the options before `holder`, and pass it on."""
    position = {"RunConfig": 5, "NPURunConfig": 7, "Session": 2}.get(holder.name)
    template = "${fresh:session_config}"
    given, node = holder.argument(keyword, position), holder.argument_node(keyword, position)
    if keyword == "session_config" and holder not in recipe.run.configs:
        template = f"${{tensorflow.compat.v1.estimator.RunConfig}}(session_config={template})"
        keyword, position = (
            ("run_config", 0) if holder.type.endswith("RunConfig") else ("config", 2)
        )
        if (old := holder.argument(keyword, position)) and old.default is not None:
            return None
    size = size_at(holder, recipe.size, options)
    is_hidden = not node and (given or holder.is_open)
    if not size or is_hidden or not syntax.is_always_evaluated(holder.node, holder.statement):
        return None
    new = "${tensorflow.compat.v1.ConfigProto}(allow_soft_placement=True)"
    config = new if not node or isinstance(node, ast.Constant) else "${1}"
    if given and config != new and not all(isinstance(option, Call) for option in given.options):
        config += f" or {new}"
    imports: tuple[Edit, ...] = ()
    entry = f"${{fresh:npu_optimizer}} = ${{fresh:session_config}}.{_ENTRIES}"
    if given and all(getattr(option, "name", "") == "npu_config_proto" for option in given.options):
        lines = [f"{entry}[-1]"]
    elif _wrappers(recipe, "npu_run_config_init"):
        helper = adapter_name(recipe.program, options, holder, "npu_init.npu_config_proto")
        config, imports = f"{helper.template}({config if node else ''})", helper.edits
        lines = [f"{entry}[-1]"]
    else:
        lines = [f"{entry}.add()", '${fresh:npu_optimizer}.name = "NpuOptimizer"', *_REWRITES_OFF]
    lines = [f"${{fresh:session_config}} = {config}", *lines]
    lines += ["${fresh:npu_optimizer}" + line for line in _LINES.values()]
    code = Code("\n".join(lines), (size, text(holder, node) if node else ""))
    return [
        *imports,
        insert(before(holder), code),
        SetArgument(at(holder), keyword, Code(template), position),
    ]


def _wrappers(recipe: Recipe, name: str) -> list[Call]:
    return [call for call in calls_among(recipe.run.settings) if call.name == name]


def _is_only_for_training(spec: Call, node: ast.expr) -> bool:
    """Whether the train op cannot be None here. One spec often serves every mode."""
    function = spec.frame.function
    if function is None or isinstance(function.node, ast.Lambda):
        return False
    path = spec.blocks
    for (block, index), (inner, _) in pairwise(path):
        test = block[index]
        if isinstance(test, ast.If) and inner is test.body and "TRAIN" in syntax.words(test.test):
            return True
    value = train_op(spec)
    if not isinstance(node, ast.Name) or value is None:
        return False
    is_made_here = all(
        isinstance(leaf, Call) and leaf.frame is spec.frame for leaf in leaves(value)
    )
    bindings = [
        s for s in syntax.statements(function.node.body) if node.id in syntax.assigned_names([s])
    ]
    on_the_way = [statement for block, _ in path for statement in block]
    return is_made_here and all(
        s in on_the_way and isinstance(s.value, ast.Call)
        for s in bindings
        if isinstance(s, ast.Assign)
    )
