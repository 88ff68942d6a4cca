# How these packages are imported and named. `analysis/tables/spelling.yaml` explains the keys.
spelling:
  import-names:
    tensorflow: [tf, tensorflow]
  side-effects:
    tensorflow: []
    keras: [tensorflow]
    npu_bridge: [tensorflow]
    npu_device: [tensorflow]
    hccl: [npu_bridge]
    tfdbg_ascend: []
  deep: [hccl, npu_bridge, npu_device.compat.v1, tensorflow.core, tensorflow.python]
  api-versions:
    tensorflow:
      # In 1.15, `tensorflow.compat.v1.compat` has neither `v1` nor `v2`.
      tensorflow: [tensorflow.compat.v1, tensorflow.compat.v2]
      tensorflow.compat.v1: []
      tensorflow.compat.v2: [tensorflow.compat.v1]
  in-every-version:
    tensorflow: [Assert, cast, control_dependencies, group, identity, no_op, print]
  usual:
    tf: [tensorflow, tensorflow.compat.v1, tensorflow.compat.v2]
    tensorflow: [tensorflow]
    npu_device: [npu_device]
  stars:
    npu_bridge.npu_init:
      modules: {tf: tensorflow, os: os}
      from:
        npu_bridge.npu_init:
          [npu_config_proto, npu_run_config_init, set_keras_session_npu_config, npu_hooks_append,
           npu_callbacks_append, npu_graph_options, npu_optimizer_options, npu_clear_session,
           npu_keras_optimizer, npu_tf_optimizer, init_resource, shutdown_resource, close_session,
           get_npu_rank_id, get_npu_rank_size, get_npu_local_rank_id, get_npu_local_rank_size,
           NpuEmptyHook, experimental_options]
        npu_bridge.estimator: [npu_ops]
        npu_bridge.estimator.npu: [util, npu_rnn, npu_scope, keras_to_npu, npu_strategy, npu_plugin]
        npu_bridge.estimator.npu.npu_config:
          [NPURunConfig, ProfilingConfig, MemoryConfig, DumpConfig, DynamicInputConfig,
           decorator_tf_session]
        npu_bridge.estimator.npu.npu_estimator: [NPUEstimator, NPUEstimatorSpec]
        npu_bridge.estimator.npu.npu_hook:
          [NPUCheckpointSaverHook, NPUOutputTensorHook, NPUBroadcastGlobalVariablesHook,
           SetIterationsVarHook, TellMeStepOrLossHook]
        npu_bridge.estimator.npu.npu_optimizer:
          [NPUOptimizer, NPUDistributedOptimizer, KerasDistributeOptimizer, npu_allreduce,
           npu_distributed_optimizer_wrapper]
        npu_bridge.estimator.npu.npu_loss_scale_optimizer: [NPULossScaleOptimizer]
        npu_bridge.estimator.npu.npu_loss_scale_manager:
          [FixedLossScaleManager, ExponentialUpdateLossScaleManager]
        npu_bridge.estimator.npu.npu_callbacks: [NPUBroadcastGlobalVariablesCallback]
        npu_bridge.estimator.npu_unary_ops: [npu_unary_ops]
        npu_bridge.hccl: [hccl_ops]
        npu_bridge.npu_cpu: [npu_cpu_ops]
        npu_bridge.profiler: [profiler]
        npu_bridge.scoped_graph_manager: [scoped_graph_manager]
        hccl.manage.api:
          [get_rank_id, get_rank_size, get_local_rank_id, get_local_rank_size, create_group,
           destroy_group, get_world_rank_from_group_rank, get_group_rank_from_world_rank]
        hccl.split.api: [set_split_strategy_by_idx, set_split_strategy_by_size]
        tensorflow.core.protobuf: [config_pb2, rewriter_config_pb2]
        tensorflow.core.protobuf.rewriter_config_pb2: [RewriterConfig]
        tensorflow.python.client: [session]
        tensorflow.python.keras: [backend]
        tensorflow.python.training: [session_run_hook]
