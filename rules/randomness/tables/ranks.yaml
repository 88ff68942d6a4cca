# Environment variables that hold the rank. A script that names one runs as several ranks.
variables: RANK_ID OMPI_COMM_WORLD_RANK HOROVOD_RANK PMI_RANK SLURM_PROCID RANK SLURM_ARRAY_TASK_ID

# Calls that need several ranks, and the variables that their launchers set.
launchers:
  RANK_ID OMPI_COMM_WORLD_RANK: mindspore.communication.{init,get_rank}
  RANK_ID: >
    hccl.*.get_rank_id npu_bridge.{get_rank_id,get_npu_rank_id,NPUDistributedOptimizer}
    npu_device.distribute.*

# Horovod is asked for the rank once `init` has run. Before that, its launchers may be.
horovod: horovod.*.init
horovod-variables: HOROVOD_RANK OMPI_COMM_WORLD_RANK PMI_RANK

# Calls that read the task from TF_CONFIG unless they are given a resolver.
tf-config: >
  tensorflow.distribute.{,experimental.}MultiWorkerMirroredStrategy
  tensorflow.distribute.cluster_resolver.TFConfigClusterResolver

# Flags that hold the rank. One that is just named `rank` counts beside a `world_size`.
flags: task_index task_id rank_id worker_id worker_index

# Flags that tell the launches of one experiment apart.
launch-flags: (run|trial|member|replicate)_?(id|idx|index|no|num|number)?|(rep|repeat|ensemble)_?(id|idx|index)

# Signs of several ranks that do not tell the rank.
other-calls: >
  tensorflow.distribute.{,experimental.}{MultiWorkerMirrored,ParameterServer}Strategy
  tensorflow.train.ClusterSpec byteps.*.init
other-variables: RANK_SIZE WORLD_SIZE LOCAL_RANK OMPI_COMM_WORLD_LOCAL_RANK TF_CONFIG
other-flags: local_rank node_rank

# Calls that take a part of a dataset.
cuts: "*.{shard,take,skip,experimental_distribute_dataset}"

# Patterns in the source text, which also find the branches that the default settings do not take.
averaging: >
  [aA]ll_?[rR]educe Distributed(Optimizer|GradientTape|GradReducer) distributed_\w*optimizer
  set_auto_parallel_context
broadcasts: >
  broadcast_(global_)?variables BroadcastGlobalVariables parameter_broadcast=True NPUEstimator\(
  (distribute|hccl_ops|hvd)\.broadcast\( \.Bcast\(

# What a name holds if its value differs between ranks.
words: rank(?!_?size)|task_(index|id)|worker_(index|id)|tf_config|procid|device_id
