"""The names outside the public APIs of Keras and TensorFlow that this adapter needs.

Each is required of the releases in which its place is known. These are read where they exist:

- of optimizers, the `_optimizer` or `_opt` inside a wrapper, and an old scaler's `_num_good_steps`;
- of layers, `_dropout`, `_compute_dtype`, and `_self_tracked_trackables` or `_layers`;
- in some releases of Keras 3, `_maybe_convert`, `_convert_inputs_to_tensors` and `_tf_shuffle`;
- in the closure of its train function, `one_step_on_data` and `multi_step_on_iterator`;
- a tensor's `_keras_mask`.
"""

from __future__ import annotations

from typing import Container, Iterator

_TF = "tensorflow.python"
_LAYER = ".engine.base_layer:Layer"
_SCALER = ".mixed_precision.loss_scale_optimizer"
_EPOCHS = ".backend.tensorflow.trainer:TFEpochIterator"
_V1_MODEL = "_make_train_function _feed_sample_weights _targets _distribution_strategy"

# For each part of the adapter: the first release, the first one that is too late, a module or a
# class, and its names. A module that begins with a dot is within Keras. Before 2.6, Keras has the
# version of the TensorFlow that holds it, or is the standalone 2.2 or 2.3.
_NAMES = {
    "layers": [
        ((1, 15), (4, 0), f"{_TF}.framework.ops:EagerTensor", "_id _numpy"),
        ((1, 15), (4, 0), f"{_TF}.framework.ops:Operation", "_control_flow_context"),
        ((2, 4), (4, 0), f"{_TF}.framework.op_callbacks", "add_op_callback remove_op_callback"),
        ((2, 4), (3, 0), _LAYER, "_flatten_layers _metrics"),
        ((2, 6), (3, 0), _LAYER, "_maybe_cast_inputs"),
        ((2, 6), (3, 0), ".engine.functional:Functional", "_conform_to_reference_input"),
        ((2, 6), (3, 0), ".mixed_precision.autocast_variable:AutoCastVariable", "_should_cast"),
        ((2, 6), (3, 0), ".mixed_precision.autocast_variable:AutoCastVariable", "_variable"),
        ((2, 6), (3, 0), f"{_SCALER}:LossScaleOptimizer", "_loss_scale"),
        ((2, 6), (3, 0), f"{_SCALER}:_DynamicLossScaleState", "_counter _current_loss_scale"),
        ((3, 0), (4, 0), ".layers.layer:Layer", "_flatten_layers _metrics"),
        ((3, 0), (4, 0), ".backend:Variable", "_value"),
        ((3, 0), (4, 0), ".optimizers.optimizer:Optimizer", "_trainable_variables"),
    ],
    "train_step": [
        ((2, 4), (4, 0), f"{_TF}.autograph.impl.api", "tf_convert ag_ctx"),
        ((2, 4), (3, 0), f"{_TF}.autograph.operators.control_flow", "_placeholder_value"),
        ((2, 4), (2, 5), f"{_TF}.eager.def_function:Function", "_autograph _experimental_compile"),
        ((2, 6), (4, 0), f"{_TF}.eager.def_function:Function", "_autograph _jit_compile"),
        ((2, 4), (4, 0), f"{_TF}.eager.def_function:Function", "_clone"),
        ((2, 4), (4, 0), f"{_TF}.framework.op_def_registry", "get"),
        ((2, 4), (3, 0), ".engine.training:Model", "_steps_per_execution _train_counter"),
        ((2, 4), (3, 0), ".engine.training", "reduce_per_replica"),
        ((3, 0), (4, 0), ".backend.tensorflow.trainer", "reduce_per_replica"),
        ((2, 8), (3, 0), ".engine.training:Model", "_jit_compile"),
        ((2, 6), (3, 0), ".losses:LossFunctionWrapper", "_fn_kwargs"),
        ((3, 0), (4, 0), ".losses.losses:LossFunctionWrapper", "_fn_kwargs"),
        ((3, 0), (4, 0), ".ops.operation:Operation", "symbolic_call"),
    ],
    "session": [
        ((1, 15), (3, 0), f"{_TF}.ops.gradients_util", "_GradientsHelper"),
        ((1, 15), (3, 0), _LAYER, "_inbound_nodes"),
        ((1, 15), (2, 0), ".engine.training:Model", f"{_V1_MODEL} _nested_inputs"),
        ((2, 6), (3, 0), ".engine.training_v1:Model", _V1_MODEL),
        ((2, 6), (3, 0), ".engine.functional:Functional", "_nested_inputs"),
        ((1, 15), (2, 0), ".backend:GraphExecutionFunction", "_callable_fn _outputs_structure"),
        ((2, 6), (3, 0), ".backend:GraphExecutionFunction", "_callable_fn _outputs_structure"),
    ],
    "portable": [
        ((1, 15), (4, 0), f"{_TF}.ops.gen_random_ops", "random_shuffle"),
        ((1, 15), (3, 0), ".backend", "dropout"),
        ((2, 6), (3, 0), ".engine.data_adapter", "TensorLikeDataAdapter"),
        ((3, 0), (4, 0), ".backend.tensorflow.random", "dropout"),
        ((3, 0), (4, 0), ".legacy.preprocessing.image:Iterator", "_set_index_array"),
        ((3, 0), (4, 0), ".trainers.data_adapters:ArrayDataAdapter", "_shuffle"),
        ((3, 7), (4, 0), _EPOCHS, "_enumerate_iterator _get_iterator _steps_seen _num_batches"),
    ],
}


def needed(root: str, release: tuple[int, ...], parts: Container[str]) -> Iterator[str]:
    """The names for `Release.require`, given the package that holds the source of Keras."""
    if root.startswith(_TF):  # Later releases of TensorFlow still hold their copy of Keras 2.6.
        release = min(release, (2, 6))
    rows = (row for part, rows in _NAMES.items() if part in parts for row in rows)
    for first, too_late, owner, names in rows:
        if first <= release < too_late:
            prefix = (root + owner if owner[0] == "." else owner) + ("." if ":" in owner else ":")
            yield from (prefix + name for name in names.split())
