# From the adapter's source of July 2026. The `npu-options` setting adds to these lists.

# The keys that npu_attrs.cc reads from an NpuOptimizer entry, by the field that it reads.
parameter-map:
  b: >
    all_tensor_not_empty compile_dynamic_mode dynamic_input enable_compress_weight
    enable_data_pre_proc enable_dump enable_dump_debug enable_graph_parallel external_weight
    frozen_variable hcom_multi_mode hcom_parallel in_out_pair_flag input_batch_cpy
    is_tailing_optimization lower_functional_ops mix_compile_mode oo_constant_folding profiling_mode
    use_off_line variable_format_optimize
  i: >
    atomic_clean_policy compile_hybrid_mode deterministic dynamic_node_type enable_exception_dump
    enable_small_channel event_sync_timeout export_compile_stat graph_exec_timeout
    graph_max_parallel_model_num graph_run_mode hccl_timeout input_fusion_size iterations_per_loop
    local_rank_id op_debug_level op_execute_timeout op_wait_timeout session_device_id
    static_memory_policy stream_sync_timeout task_index topo_sorting_mode variable_use_1g_huge_page
  s: >
    HCCL_algorithm ac_parallel_enable aicore_num aoe_config_file aoe_mode
    auto_multistream_parallel_mode auto_tune_mode buffer_optimize compress_weight_conf const_input
    customize_dtypes debug_dir device_type distribute_config dump_data dump_debug_mode dump_layer
    dump_mode dump_path dump_step dynamic_dims dynamic_graph_execute_mode dynamic_inputs_shape_range
    enable_scope_fusion_passes experimental_accelerate_train_mode
    experimental_logical_device_cluster_deploy_mode experimental_logical_device_id
    experimental_model_deploy_devicelist experimental_model_deploy_mode fusion_switch_file
    graph_compiler_cache_dir graph_memory_max_size graph_parallel_option_path graph_slice
    in_out_pair input_shape insert_op_file jit_compile job local_device_list
    memory_optimization_policy modify_mixlist oo_level op_compiler_cache_dir op_compiler_cache_mode
    op_debug_config op_precision_mode op_select_implmode optimization_switch optypelist_for_implmode
    precision_mode precision_mode_v2 profiling_options quant_dumpable resource_config_path
    shape_generalization_mode soc_config stream_max_parallel_num variable_memory_max_size
    variable_placement work_path

# Keys that nothing reads, but that NPUEstimator sets too.
harmless-keys: min_group_size enable_reduce_precision

# Keys that no other graph optimizer has, so that an entry with one is meant for the NPU.
telltale-keys: use_off_line enable_data_pre_proc iterations_per_loop mix_compile_mode hcom_parallel

# Options that the adapter once took as a keyword or an attribute, with what took their place.
removed:
  auto_tune_mode: aoe_mode

# The parameters of each call, in order.
signatures:
  npu_bridge.NPURunConfig: >
    iterations_per_loop profiling_config model_dir tf_random_seed save_summary_steps
    save_checkpoints_steps save_checkpoints_secs session_config keep_checkpoint_max
    keep_checkpoint_every_n_hours log_step_count_steps distribute enable_data_pre_proc
    precision_mode enable_reduce_precision variable_format_optimize mix_compile_mode hcom_parallel
    graph_memory_max_size variable_memory_max_size dump_config stream_max_parallel_num
    is_tailing_optimization horovod_mode graph_run_mode op_debug_level enable_scope_fusion_passes
    enable_exception_dump op_select_implmode optypelist_for_implmode dynamic_input_config aoe_mode
    work_path buffer_optimize enable_small_channel fusion_switch_file enable_compress_weight
    compress_weight_conf op_compiler_cache_mode op_compiler_cache_dir debug_dir hcom_multi_mode
    dynamic_input dynamic_graph_execute_mode dynamic_inputs_shape_range train_distribute
    eval_distribute local_rank_id local_device_list session_device_id distribute_config
    modify_mixlist op_precision_mode device_type soc_config hccl_timeout op_wait_timeout
    op_execute_timeout HCCL_algorithm customize_dtypes op_debug_config memory_config
    experimental_config topo_sorting_mode aoe_config_file insert_op_file stream_sync_timeout
    event_sync_timeout external_weight deterministic frozen_variable variable_placement jit_compile
    precision_mode_v2 ac_parallel_enable quant_dumpable input_fusion_size compile_dynamic_mode
    graph_max_parallel_model_num export_compile_stat aicore_num oo_constant_folding input_batch_cpy
    shape_generalization_mode all_tensor_not_empty auto_multistream_parallel_mode oo_level
    optimization_switch
  npu_bridge.NPUEstimator: >
    model_fn model_dir config params job_start_file warm_start_from
  npu_bridge.NPUEstimatorSpec: >
    mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks
    training_hooks scaffold evaluation_hooks prediction_hooks host_call
  npu_bridge.DumpConfig: >
    enable_dump dump_path dump_step dump_mode enable_dump_debug dump_debug_mode dump_data dump_layer
  npu_bridge.ProfilingConfig: >
    enable_profiling profiling_options
  npu_bridge.keras_to_npu.model_to_npu_estimator: >
    keras_model keras_model_path custom_objects model_dir checkpoint_format config job_start_file

# The parameters of NPURunConfig that a plain Estimator honours too.
plain-run-config: >
  model_dir tf_random_seed save_summary_steps save_checkpoints_steps save_checkpoints_secs
  session_config keep_checkpoint_max keep_checkpoint_every_n_hours log_step_count_steps
  train_distribute eval_distribute

# The attributes of `npu_device.global_options()` and of the groups in it.
global-options:
  global_options: >
    ac_parallel_enable aicore_num all_tensor_not_empty aoe_config auto_multistream_parallel_mode
    compile_dynamic_mode customize_dtypes debug_dir deterministic dump_config enable_exception_dump
    enable_scope_fusion_passes enable_small_channel event_sync_timeout execute_times experimental
    export_compile_stat external_weight fusion_switch_file graph_compiler_cache_dir
    graph_exec_timeout graph_memory_max_size graph_run_mode hcom_multi_mode hcom_parallel
    input_batch_cpy input_fusion_size is_tailing_optimization jit_compile memory_config
    modify_mixlist oo_constant_folding oo_level op_compiler_cache_dir op_compiler_cache_mode
    op_debug_config op_debug_level op_precision_mode op_select_implmode optimization_switch
    optypelist_for_implmode overflow_flag precision_mode precision_mode_v2 profiling_config
    quant_dumpable shape_generalization_mode stream_max_parallel_num stream_sync_timeout
    topo_sorting_mode variable_format_optimize variable_memory_max_size
  dump_config: >
    dump_data dump_debug_mode dump_layer dump_mode dump_path dump_step enable_dump enable_dump_debug
  aoe_config: >
    aoe_config_file aoe_mode work_path
  profiling_config: >
    enable_profiling profiling_options
  memory_config: >
    atomic_clean_policy static_memory_policy variable_use_1g_huge_page
  experimental: >
    enable_graph_parallel graph_memory_optimize_config graph_parallel_option_path
    logical_device_deploy_config model_deploy_config multi_branches_config resource_config_path
  multi_branches_config: >
    dynamic_dims dynamic_node_type input_shape
  logical_device_deploy_config: >
    logical_device_cluster_deploy_mode logical_device_id
  model_deploy_config: >
    model_deploy_devicelist model_deploy_mode
  graph_memory_optimize_config: >
    graph_slice recompute

dump-choices:
  dump_mode: input output all
  dump_debug_mode: aicore_overflow atomic_overflow all
  dump_data: tensor stats
