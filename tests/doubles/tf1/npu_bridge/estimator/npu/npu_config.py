"""Run settings."""

import tensorflow.compat.v1 as tf

from . import util

# Accepted, and of no effect on a CPU.
_DEVICE_OPTIONS = """
    HCCL_algorithm ac_parallel_enable aicore_num all_tensor_not_empty aoe_config_file aoe_mode
    auto_multistream_parallel_mode buffer_optimize compile_dynamic_mode compress_weight_conf
    customize_dtypes debug_dir device_type distribute_config dynamic_graph_execute_mode
    dynamic_input dynamic_input_config dynamic_inputs_shape_range enable_compress_weight
    enable_exception_dump enable_scope_fusion_passes
    enable_small_channel event_sync_timeout experimental_config export_compile_stat
    external_weight frozen_variable fusion_switch_file graph_max_parallel_model_num
    graph_memory_max_size graph_run_mode hccl_timeout hcom_multi_mode hcom_parallel horovod_mode
    input_batch_cpy input_fusion_size insert_op_file is_tailing_optimization jit_compile
    local_device_list local_rank_id memory_config modify_mixlist oo_constant_folding oo_level
    op_compiler_cache_dir op_compiler_cache_mode op_debug_config op_debug_level
    op_execute_timeout op_precision_mode op_select_implmode op_wait_timeout optimization_switch
    optypelist_for_implmode precision_mode_v2 quant_dumpable session_device_id
    shape_generalization_mode soc_config stream_max_parallel_num stream_sync_timeout
    topo_sorting_mode variable_format_optimize variable_memory_max_size variable_placement
    work_path
"""


class DumpConfig:
    def __init__(
        self,
        enable_dump=False,
        dump_path=None,
        dump_step=None,
        dump_mode="output",
        enable_dump_debug=False,
        dump_debug_mode="all",
        dump_data="tensor",
        dump_layer=None,
    ):
        self.options = {key: value for key, value in locals().items() if key != "self"}


class ProfilingConfig:
    def __init__(self, enable_profiling=False, profiling_options=None):
        pass


class NPURunConfig(tf.estimator.RunConfig):
    def __init__(
        self,
        iterations_per_loop=1,
        profiling_config=None,
        model_dir=None,
        tf_random_seed=None,
        save_summary_steps=0,
        save_checkpoints_steps=None,
        save_checkpoints_secs=None,
        session_config=None,
        keep_checkpoint_max=5,
        keep_checkpoint_every_n_hours=10000,
        log_step_count_steps=100,
        distribute=None,
        enable_data_pre_proc=True,
        precision_mode=None,
        enable_reduce_precision=False,
        *,
        mix_compile_mode=False,
        dump_config=None,
        deterministic=0,
        train_distribute=None,
        eval_distribute=None,
        **device_options,
    ):
        for keyword in set(device_options) - set(_DEVICE_OPTIONS.split()):
            raise TypeError(f"__init__() got an unexpected keyword argument {keyword!r}")
        util.check_positive_integer(iterations_per_loop, "iterations_per_loop")
        if not isinstance(mix_compile_mode, bool):
            raise TypeError("mix_compile_mode must be a bool")
        if mix_compile_mode and iterations_per_loop != 1:
            raise ValueError("mix_compile_mode needs iterations_per_loop=1")
        if not isinstance(dump_config, (DumpConfig, type(None))):
            raise ValueError("dump_config must be a DumpConfig")
        if save_checkpoints_steps is None and save_checkpoints_secs is None:
            save_checkpoints_steps = 100
        super().__init__(
            model_dir=model_dir,
            tf_random_seed=tf_random_seed,
            save_summary_steps=save_summary_steps,
            save_checkpoints_steps=save_checkpoints_steps,
            save_checkpoints_secs=save_checkpoints_secs,
            session_config=session_config,
            keep_checkpoint_max=keep_checkpoint_max,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            log_step_count_steps=log_step_count_steps,
            train_distribute=train_distribute,
            eval_distribute=eval_distribute,
        )
        self.iterations_per_loop = iterations_per_loop
        self.enable_data_pre_proc = enable_data_pre_proc
        self.mix_compile_mode = mix_compile_mode
        self._options = dict(
            dump_config.options if dump_config else {},
            iterations_per_loop=iterations_per_loop,
            enable_data_pre_proc=enable_data_pre_proc,
            mix_compile_mode=mix_compile_mode,
            precision_mode=precision_mode,
            enable_reduce_precision=enable_reduce_precision,
            deterministic=deterministic,
            use_off_line=True,
        )
