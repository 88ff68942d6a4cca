"""TensorFlow's seeded ops start their stream again whenever their kernel is made anew.

That happens for each pass over a dataset. And the first op of every traced function gets the same
op seed, so two such functions draw alike.
"""

import ast
from collections.abc import Iterator
from functools import cached_property

from porter.analysis.api_tables import is_call, listed, section
from porter.analysis.dataflow import alike, ancestors
from porter.analysis.paths import together
from porter.analysis.pipelines import is_dataset
from porter.analysis.randomness.seed_values import varies
from porter.analysis.randomness.sources import RandomSource, find_sources, is_off
from porter.analysis.trace import Branch, Call, Callback, Iteration, Loop, Site
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import NONE, Const, Flag, Value
from porter.frameworks.tensorflow import tracing
from porter.frameworks.tensorflow.datasets import DatasetPasses
from porter.frameworks.tensorflow.graphs import default_graph, graph_of
from porter.frameworks.tensorflow.seeds import GraphSeeds
from porter.frameworks.tensorflow.vary_by_epoch import is_wrapped, wrap
from porter.lint.editing import at, text
from porter.rewrite.edits import Code, Edit, Replace
from porter.seeding.expressions import drawn_seed, give_seed
from porter.seeding.hazards import Hazard
from porter.seeding.variety import Variety

_TENSORFLOW = ("tensorflow",)
_EVERY_EPOCH = "draws the same numbers in every pass over its dataset"
_EVERY_CALL = "draws the same numbers for each call of its function"
_LIKE_ANOTHER = "draws the same numbers as a random op in another traced function"
_SEED_TENSOR = "${tensorflow.random.uniform}([], 1, 2**31 - 1, ${tensorflow.int64}%s)"
_GRAPH_STYLES = ("session", "slim", "estimator")


class Restarts:
    def __init__(self, variety: Variety, seeds: GraphSeeds) -> None:
        self._variety = variety
        self._program = program = variety.program
        self._seeds = seeds
        is_switched = bool(program.calls(section("graph-mode")))
        has_graph = any(style in _GRAPH_STYLES for _, style in program.training)
        self._is_graph_mode = seeds.version == (1,) or is_switched or has_graph
        self._sources = [
            source
            for source in find_sources(program)
            if source.kind != "initializer" and not source.is_unseen and not is_wrapped(source.call)
            if not source.draws or "tensorflow" in seeds.generators(source.draws)
        ]

    def hazards(self) -> Iterator[Hazard]:
        ops = []
        for source in self._sources:
            if source.call.api in listed("random-datasets"):
                yield from self._of_dataset(source)
            elif source.draws == ("keras",):
                if source.kind == "dropout" and (effect := self._restarted_layers.get(source.call)):
                    yield Hazard(source, _TENSORFLOW, effect)
            elif source.call.api.startswith("tensorflow"):
                ops.append(source)
        for source in ops:
            step = self._step(source.call)
            if step and self._is_read_again(source.call):
                yield self._in_a_step(source, step, _EVERY_EPOCH)
            elif not step and (use := self._use_in_a_step(source.call)):
                yield Hazard(source, _TENSORFLOW, _EVERY_EPOCH, (), self._is_aside(use))
            elif self._is_inlined_twice(source, ops):
                yield self._in_a_step(source, step, _EVERY_CALL)
            elif source.seed:
                yield from self._with_one_seed(source, ops)
            elif source.draws and self._has_a_twin(source, ops):
                cure = self._own_seed(source)
                is_safe = not self._may_be_paired(source)
                yield Hazard(source, _TENSORFLOW, _LIKE_ANOTHER, cure, is_safe=is_safe)

    @cached_property
    def _passes(self) -> DatasetPasses:
        return self._program.derive(DatasetPasses)

    @cached_property
    def _may_be_graph_mode(self) -> bool:
        if self._is_graph_mode or self._seeds.version:
            return self._is_graph_mode
        is_walked = any(is_dataset(walk.over) for walk in self._program.of(Iteration))
        is_tape = self._program.training_in("tape")
        is_new = any("tf.data.AUTOTUNE" in script.text for script in self._program.scripts)
        return not (is_walked or is_tape or is_new)

    def _steps(self, site: Site) -> list[Call]:
        """The steps of a pipeline whose traced functions hold `site`, from the innermost out."""
        steps: list[Call] = []
        for by in (scope.by for scope in site.within(Callback)):
            if isinstance(by, Call) and by.name in tracing.PYTHON_OPS and not steps:
                return []
            if tracing.is_step(by):
                steps.append(by)
        return steps

    def _step(self, site: Site) -> Call | None:
        return next(reversed(self._steps(site)), None)

    def _is_read_again(self, site: Site) -> bool:
        step = self._step(site)
        return step is not None and self._passes.is_read_again(step)

    def _is_aside(self, step: Call) -> bool:
        """An author may want the same noise in each evaluation."""
        return not self._program.derive(TrainingFlow).may_feed_training(step)

    def _in_a_step(self, source: RandomSource, step: Call | None, effect: str) -> Hazard:
        is_remote = self._program.calls(section("remote-input"))
        can_wrap = step and not (self._is_graph_mode or is_remote)
        can_wrap = can_wrap and step and not self._passes.may_be_cut_short(step)
        paired = self._variety.is_paired(source)
        cure = wrap(source.call, paired) if can_wrap and not self._is_in_a_model(source) else ()
        is_safe = not self._may_be_paired(source)
        is_aside = step is not None and self._is_aside(step)
        return Hazard(source, _TENSORFLOW, effect, cure, is_aside, is_safe)

    def _is_in_a_model(self, source: RandomSource) -> bool:
        """Whether the same line is also traced elsewhere, in what may be saved or compiled."""
        visits = (s.call for s in self._sources if s.call.node is source.call.node)
        return any(not self._step(call) and any(tracing.traced_scopes(call)) for call in visits)

    def _may_be_paired(self, source: RandomSource) -> bool:
        """Whether two pipelines of different data, as of images and masks, have this op."""
        step = self._step(source.call)
        if not step or source.seed or not self._program.calls("*.zip"):
            return False
        others = (self._step(s.call) for s in self._sources if s.call.api == source.call.api)
        return any(o and not alike(o.receiver or o, step.receiver or step) for o in others)

    @cached_property
    def _restarted_layers(self) -> dict[Value, str]:
        """All that is called where ops start again, with what a seed does there.

        Keras 2's dropout and noise layers use seeded ops. Its image layers keep a state.
        """
        in_steps: list[Value] = []
        retraced: list[Value] = []
        for use in self._program.calls("*.__call__"):
            training = use.argument("training")
            if training and not is_off(training) and self._is_read_again(use):
                in_steps += use.callee.inputs
            elif not self._is_graph_mode and any(tracing.loops_that_retrace(use)):
                retraced += use.callee.inputs
        return {
            **dict.fromkeys(ancestors(retraced), "draws the same masks after each retracing"),
            **dict.fromkeys(ancestors(in_steps), _EVERY_EPOCH),
        }

    def _use_in_a_step(self, op: Call) -> Call | None:
        """The step that runs `op` in every pass, as part of a model that was built elsewhere."""
        if not tracing.is_in_a_layer(op):
            return None
        return next((step for step, held in self._models_in_steps if op in held), None)

    @cached_property
    def _models_in_steps(self) -> list[tuple[Call, set[Value]]]:
        """Each step that is read again and calls a model, with all that the model is made of."""
        uses = [(self._step(use), use.receiver) for use in self._program.calls("*.__call__")]
        uses += ((step, step.argument("map_func", 0)) for step in self._program.calls("*.map"))
        return [
            (step, set(ancestors([model])))
            for step, model in uses
            if step and model and model.type == "keras.Model" and self._passes.is_read_again(step)
        ]

    def _of_dataset(self, source: RandomSource) -> Iterator[Hazard]:
        call = source.call
        position = 2 if call.name == "shuffle" else None
        reshuffles = call.argument("reshuffle_each_iteration", position)
        is_tensor = any(s.call is source.seed for s in find_sources(self._program))
        if is_tensor or (reshuffles and reshuffles.default is False):
            return
        if self._steps(call):
            effect = "gives the same order for every dataset that its function makes"
            yield Hazard(source, _TENSORFLOW, effect, self._seed_tensor(source))
            return
        applied = [c for c in self._program.calls("*.apply") if call in c.args]
        step = applied[0] if applied else call
        is_once = call.api in listed("seeded-once") and not self._is_graph_mode
        if not (is_once or self._may_be_graph_mode) or "rerandomize_each_iteration" in call.kwargs:
            return
        if self._passes.is_read_again(step):
            reads = self._passes.reads(step)
            is_one_shot = any(is_call(read, "*.make_one_shot_iterator") for read in reads)
            cure = () if is_once or is_one_shot else self._seed_tensor(source)
            effect = "gives the same order in every pass over the dataset"
            if not self._is_graph_mode and not is_once:
                effect += ", if this is TensorFlow 1"
            is_meant = self._is_aside(step) or not (self._is_graph_mode or is_once)
            yield Hazard(source, _TENSORFLOW, effect, cure, is_meant)

    def _seed_tensor(self, source: RandomSource) -> tuple[Edit, ...]:
        """A seed that is drawn each time an iterator starts. Datasets that shared one still do."""
        call, spec, node = source.call, source.seed_parameter, source.seed_node
        edit: Edit | None
        if node and not (isinstance(node, ast.Constant) and node.value is None):
            edit = Replace(at(call, node), Code(_SEED_TENSOR % ", seed=${0}", (text(call, node),)))
        else:
            edit = give_seed(call, spec, Code(_SEED_TENSOR % "")) if spec else None
        return (edit,) if edit else ()

    def _own_seed(self, source: RandomSource) -> tuple[Edit, ...]:
        seed = source.seed_parameter and drawn_seed(self._program, source.call)
        edit = give_seed(source.call, source.seed_parameter, seed) if seed else None
        return (edit,) if edit else ()

    def _unit(self, op: Call) -> Site | None:
        """The innermost scope that is traced into a graph of its own."""
        if self._is_graph_mode:
            steps = self._steps(op)[:1]
            return next((scope for scope in op.within(Callback) if scope.by in steps), None)
        traced = next(tracing.traced_scopes(op), None)
        branches = (b for b in op.within(Branch) if traced and b.is_inside(traced))
        return next(filter(tracing.tests_a_tensor, branches), traced)

    def _has_a_twin(self, source: RandomSource, ops: list[RandomSource]) -> bool:
        op, unit = source.call, self._unit(source.call)
        if not unit:
            return False
        loops = [*tracing.retracing_loops(op, unit), *tracing.loops_that_retrace(op)]
        if any(not self._is_seeded_anew(op, loop) for loop in loops):
            return True
        if not self._is_graph_mode and tracing.is_traced_for_many_objects(self._program, op):
            return True
        for other in (s.call for s in ops if s.call.index < op.index and s.draws and not s.seed):
            theirs = self._unit(other)
            is_other = theirs and tracing.trace_of(theirs, other) != tracing.trace_of(unit, op)
            if is_other and together(op, other) and not self._is_read_again(other):
                is_reset = self._seeds.is_reset_between(other, op)
                if not is_reset and default_graph(other) is default_graph(op):
                    return True
        return False

    def _is_seeded_anew(self, op: Call, loop: Loop) -> bool:
        if self._is_graph_mode and self._seeds.is_renewed_in("tensorflow", op, loop):
            return True
        return any(s.site.is_inside(loop) for s in self._seeds.reaching("tensorflow", op))

    def _is_inlined_twice(self, source: RandomSource, ops: list[RandomSource]) -> bool:
        """Whether one `tf.function` is called twice by traced code, which copies its ops."""
        op = source.call
        scopes = [] if self._is_graph_mode else list(tracing.traced_scopes(op))
        if len(scopes) < 2 or not tracing.is_function(scopes[0]):
            return False
        inner, outer = scopes[0], scopes[-1]
        if any(loop.is_inside(outer) for loop in inner.within(Loop)):
            return True
        visits = (s.call for s in ops if s.call.node is op.node and not s.call.is_inside(inner))
        return any(visit.is_inside(outer) and together(visit, op) for visit in visits)

    def _with_one_seed(self, source: RandomSource, ops: list[RandomSource]) -> Iterator[Hazard]:
        """An op with a constant seed, in a helper that is called twice with the same input."""
        op = source.call
        is_traced = self._is_graph_mode or any(tracing.traced_scopes(op))
        node = source.seed_node
        if not (is_traced and node and isinstance(source.seed, Const | Flag)):
            return
        earlier = (s.call for s in ops if s.call.node is op.node and s.call.index < op.index)
        is_twice = any(together(e, op) and self._variety.is_same_call(e, op) for e in earlier)
        if is_twice or _is_looped_alike(op, self._unit(op)):
            seed = drawn_seed(self._program, op)
            cure = (Replace(at(op, node), seed),) if seed else ()
            yield Hazard(source, (), _EVERY_CALL, cure)


def _is_looped_alike(op: Call, unit: Site | None) -> bool:
    """Whether a loop builds `op` many times, and makes no use of its own variable."""
    loop = next(op.within(Loop), None)
    if not loop or (unit and not loop.is_inside(unit)) or graph_of(op) != graph_of(loop):
        return False
    if not is_call(loop.over, "builtins.range") or varies(op.argument("seed") or NONE):
        return False
    clauses = (n for n in ast.walk(loop.node) if isinstance(n, ast.For | ast.comprehension))
    name = ast.unparse(next(clauses).target)
    uses = (n for n in ast.walk(loop.node) if isinstance(n, ast.Name) and n.id == name)
    return sum(1 for _ in uses) == 1 and (bool(unit) or not isinstance(loop.node, ast.For))
