"""The names outside TensorFlow's public API that tape loops need, besides those of their Keras.

These are read where they exist: a variable's `_handle` and `_should_cast`, and the
`_build_call_outputs` of a concrete function.
"""

from __future__ import annotations

from ..tensorflow.private_names import within

_CONCRETE = "eager.polymorphic_function.concrete_function|eager.function"
_REPLICAS = "distribute.mirrored_run|distribute.mirrored_strategy"

WHEN_IMPORTED = [
    "|".join(
        within("data.ops.iterator_ops", "OwnedIterator._next_internal IteratorV2._next_internal")
    ),
    *within(_REPLICAS, "_MirroredReplicaThread.main_fn"),
    *within("eager.backprop", "GradientTape._push_tape"),
    *within("framework.auto_control_deps", "AutomaticControlDependencies"),
    *within("framework.func_graph", "func_graph_from_py_func"),
    *within("ops.resource_variable_ops", "_UnreadVariable"),
    *within("ops.variables", "VariableMetaclass"),
]


def when_watching(release: tuple[int, ...]) -> list[str]:
    is_late = release >= (2, 6)
    return [
        *within("autograph.impl.api", "tf_convert ag_ctx"),
        *within("eager.backprop", "GradientTape._pop_tape"),
        *within(_CONCRETE, "ConcreteFunction._call_flat ConcreteFunction._output_shapes"),
        *within(_CONCRETE, "ConcreteFunction._delayed_rewrite_functions"),
        *within(_CONCRETE, "_DelayedRewriteGradientFunctions._attrs"),
        *within("eager.def_function", "Function._created_variables"),
        *within("eager.def_function", "Function._clone" if is_late else "Function._autograph"),
        *within("framework.op_callbacks", "add_op_callback" if is_late else ""),
        *within("framework.ops", "Graph._get_control_flow_context"),
        *within("ops.resource_variable_ops", "ResourceVariable"),
        *within("saved_model.save", "_build_meta_graph" if is_late else ""),
    ]
