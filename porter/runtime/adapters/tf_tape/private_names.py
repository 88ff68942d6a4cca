"""The names outside TensorFlow's public API that tape loops need, besides those of their Keras.

`_hacked_def_function_function_call` is read from the releases of `npu_device` that have it.
"""

from __future__ import annotations

from typing import Iterator

_FUNCTION = "tensorflow.python.eager.def_function:Function"
_CALLBACKS = "tensorflow.python.framework.op_callbacks"

WHEN_IMPORTED = ["tensorflow.python.ops.variables:VariableMetaclass"]


def when_watching(release: tuple[int, ...]) -> Iterator[str]:
    yield from (
        "tensorflow.python.eager.backprop:GradientTape._push_tape",
        "tensorflow.python.eager.backprop:GradientTape._pop_tape",
        "tensorflow.python.framework.ops:EagerTensor._id",
        "tensorflow.python.framework.ops:EagerTensor._rank",
        "tensorflow.python.framework.ops:Graph._get_control_flow_context",
        "tensorflow.python.util.tf_decorator:make_decorator",
        "tensorflow.python.autograph.impl.api:tf_convert",
        f"{_CALLBACKS}:add_op_callback|{_CALLBACKS}:op_callback",
        f"{_FUNCTION}._created_variables",
        f"{_FUNCTION}._list_all_concrete_functions_for_serialization",
    )
    yield f"{_FUNCTION}._clone" if release >= (2, 6) else f"{_FUNCTION}._autograph"
    if release >= (2, 6):
        yield "tensorflow.python.saved_model.save:_build_meta_graph"
