"""What this adapter needs of MindSpore beyond its public API, as seen in 2.0, 2.7 and 2.10.

A name that came after 2.0 is required from 2.7 on. Earlier releases are recorded without it.
"""

from __future__ import annotations


def for_recording(release: tuple[int, ...]) -> list[str]:
    names = [
        "mindspore:bfloat16",  # It is public, but the first releases lack it.
        _of_compiler("_JitExecutor.obj") + "|mindspore.common.api:_MindsporeFunctionExecutor.obj",
        _of_compiler("_cell_graph_executor.compile"),
        _of_compiler("_cell_graph_executor.run"),
        _of_compiler("_cell_graph_executor._graph_executor.get_func_graph_proto"),
        "mindspore.graph._parse.parser:Parser.fn|mindspore._extends.parse.parser:Parser.fn",
        "mindspore.context:_context",
        "mindspore.common.seed:_KERNEL_SEED",
        _of_compiler("_pynative_executor.sync"),
        *_each("nn:Cell.", "_params _params_list _forward_hook _forward_pre_hook"),
        *_each("nn:Cell.", "_has_config_recompute _shard_fn"),
        *_each("ops.composite.base:_Grad.", "pynative_ get_by_list get_value sens_param"),
        "mindspore.dataset.engine.iterators:Iterator.__next__",
        "mindspore.train.callback._callback:CallbackManager",
    ]
    newer = [
        _of_compiler("_JitExecutor._cell_cache_key_extend"),
        "mindspore.nn:Cell._recompute_cell",
        "mindspore.train.serialization:_load_into_param_dict",
        *_each("_c_expression:RuntimeConf.", "set_op_threads_num is_op_threads_num_configured"),
        "mindspore._c_expression:DeviceManagerConf.is_deterministic_configured",
    ]
    return names + newer if release >= (2, 7) else names


def for_tracing(release: tuple[int, ...]) -> list[str]:
    """Before 2.10, a step that Python runs is recorded without the gradients of its cells."""
    names = [
        "mindspore:Tensor._grad_node",
        "mindspore:Tensor._output_index",
        "mindspore._c_expression:BackwardNodePy._sequence_nr",
    ]
    return names if release >= (2, 10) else []


def for_replay() -> list[str]:
    executor = "new_graph end_graph grad call_custom_bprop enable_grad set_mixed_precision_type"
    return [_of_compiler(f"_pynative_executor.{name}") for name in executor.split()]


def for_portable_mode(release: tuple[int, ...]) -> list[str]:
    names = [
        *_each("common.initializer:", "_random_normal _random_uniform _truncated_normal"),
        *_each("common.initializer:", "Orthogonal._initialize Sparse._initialize"),
        "mindspore.nn.layer.rnns:_RNNBase",
        "mindspore.ops.function.nn_func:_inner_dropout",
        "mindspore.dataset.core.config:_config.set_seed",
        "mindspore.dataset.engine.datasets:Dataset.parse_tree",
        "mindspore.dataset.vision.transforms:RandomCrop._execute_py",
        *_each("_c_expression:", "MSContext ms_ctx_param.save_graphs_path"),
    ]
    newer = ["mindspore.ops.auto_generate:func_dropout_ext_op"]
    return names + newer if release >= (2, 7) else names


def _of_compiler(name: str) -> str:
    """The older module warns on import where the newer one exists, so it comes second."""
    return f"mindspore.graph.api:{name}|mindspore.common.api:{name}"


def _each(prefix: str, names: str) -> list[str]:
    return [f"mindspore.{prefix}{name}" for name in names.split()]
