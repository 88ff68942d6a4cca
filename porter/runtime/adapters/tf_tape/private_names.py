"""The names outside TensorFlow's public API that tape loops need, besides those of their Keras.

`_hacked_def_function_function_call` is read from the releases of `npu_device` that have it.
"""

from __future__ import annotations

from ..tensorflow.private_names import within

WHEN_IMPORTED = within("ops.variables", "VariableMetaclass")


def when_watching(release: tuple[int, ...]) -> list[str]:
    is_late = release >= (2, 6)
    return [
        *within("autograph.impl.api", "tf_convert ag_ctx"),
        *within("eager.backprop", "GradientTape._push_tape GradientTape._pop_tape"),
        *within("eager.def_function", "Function._created_variables"),
        *within("eager.def_function", "Function._clone" if is_late else "Function._autograph"),
        *within("eager.def_function", "Function._list_all_concrete_functions_for_serialization"),
        *within("framework.op_callbacks", "add_op_callback" if is_late else ""),
        *within("framework.ops", "Graph._get_control_flow_context"),
        *within("saved_model.save", "_build_meta_graph" if is_late else ""),
        *within("util.tf_decorator", "make_decorator"),
    ]
