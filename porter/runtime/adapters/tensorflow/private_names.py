"""The names that this folder needs and that are no part of TensorFlow's public interface."""

from __future__ import annotations


def within(modules: str, names: str) -> list[str]:
    """Each of the names, in a module of `tensorflow.python` or in one of several, joined by `|`."""
    homes = [f"tensorflow.python.{module}" for module in modules.split("|")]
    return ["|".join(f"{home}:{name}" for home in homes) for name in names.split()]


def for_recording(release: tuple[int, ...]) -> list[str]:
    return [
        *within("autograph.impl.api", "converted_call.converted_f"),
        *within("client.session", "BaseSession._closed BaseSession._config"),
        *within("distribute.values", "DistributedValues._values"),
        *within("eager.context", "_context Context._context_devices"),
        *within("framework.config", "is_op_determinism_enabled" if release >= (2, 15) else ""),
        *within("framework.dtypes", "DType._is_ref_dtype"),
        *within("framework.ops", "Graph._get_function executing_eagerly_outside_functions"),
        *within("framework.ops", "Graph._finalized Operation._id Operation._original_op"),
        *within("framework.random_seed", "get_seed"),
    ]


def for_tracing() -> list[str]:
    """These are read where they exist: a tensor's `_handle_data`, a variable's `_ref`, a
    function's `_build_call_outputs`, a strategy's `_replica_ctx_all_reduce`, the `_state` of
    TensorFlow 1's op callbacks, and Horovod's `_process_set_size`.
    """
    concrete = "eager.polymorphic_function.concrete_function|eager.function"
    fast = "TFE_Py_FastPathExecute"
    return [
        *within(concrete, "ConcreteFunction._call_flat ConcreteFunction._output_shapes"),
        *within(concrete, "ConcreteFunction._delayed_rewrite_functions"),
        *within(concrete, "_DelayedRewriteGradientFunctions._attrs"),
        *within("distribute.mirrored_run|distribute.mirrored_strategy", "_MirroredReplicaThread"),
        *within("distribute.collective_all_reduce_strategy", "CollectiveAllReduceExtended"),
        *within("distribute.distribute_lib", "_DefaultDistributionExtended._num_replicas_in_sync"),
        *within("distribute.distribute_lib", "StrategyExtendedV2._container_strategy"),
        *within("distribute.mirrored_strategy", "MirroredExtended"),
        *within("eager.execute", "quick_execute"),
        *within("framework.ops", "EagerTensor._numpy EagerTensor._shape_tuple"),
        *within("framework.ops", "_EagerTensorBase._copy_nograd"),
        *within("framework.ops", "Operation._add_control_input Operation._update_input"),
        *within("framework.ops", "Graph._create_op_helper Graph._functions Graph._is_function"),
        *within("ops.control_flow_util", "GraphOrParentsInXlaContext"),
        *within("ops.custom_gradient", "_eager_mode_decorator"),
        *within("ops.gradients_util", "_AggregatedGrads _GradientsHelper"),
        *within("ops.resource_variable_ops", "BaseResourceVariable._handle"),
        "|".join(within("ops.gen_math_ops", f"pywrap_tfe.{fast} _pywrap_tensorflow.{fast}")),
    ]


def for_portable_mode(release: tuple[int, ...]) -> list[str]:
    functions = "eager.polymorphic_function.polymorphic_function|eager.def_function"
    concrete = "eager.polymorphic_function.concrete_function|eager.function"
    return [
        *within("client.session", "BaseSession._do_run BaseSession._make_callable_from_options"),
        *within("data.experimental.ops.batching", "_MapAndBatchDataset"),
        *within("data.ops.dataset_ops", "DatasetV1 DatasetV2"),
        *within("data.ops.readers", "ParallelInterleaveDataset"),
        *within("data.ops.structured_function|data.ops.dataset_ops", "StructuredFunctionWrapper"),
        *within("data.util.random_seed", "get_seed"),
        *within(concrete, "ConcreteFunction._call_flat"),
        *within(functions, "UnliftedInitializerVariable"),
        *within("eager.record|eager.tape", "could_possibly_record"),
        *within("framework.ops", "EagerTensor Graph._create_op_internal"),
        *within("framework.ops", "Operation._control_flow_context Operation._set_attr"),
        *within("ops.gen_image_ops", "sample_distorted_bounding_box_v2"),
        *within("ops.gen_image_ops", "_SampleDistortedBoundingBoxV2Output"),
        *within("ops.nn_ops", "_dropout" if release >= (2, 15) else "dropout_v2"),
        *within("ops.resource_variable_ops", "ResourceVariable._init_from_args"),
        *within("training.queue_runner_impl", "QueueRunner._enqueue_ops"),
    ]


# Portable mode checks these when the script imports their module.
FEEDING = "tensorflow_estimator.python.estimator.inputs.queues.feeding_functions"
FOR_FEEDING = [
    f"{FEEDING}:_enqueue_data",
    f"{FEEDING}:fqr._FeedingQueueRunner",
]

# `_graph_to_seed_dict` tells how a release seeds its ops.
# A strategy's `_should_use_with_coordinator` and a thread's `replica_id` are read where they exist.
# `_npu_device_instances` of `npu_device` is not checked: the releases that have it are not known.
