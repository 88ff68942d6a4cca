# What tells the ranks of a job, and the launches of an experiment, apart.

# Environment variables that hold the rank. A script that names one runs as several ranks.
rank-variables: RANK_ID OMPI_COMM_WORLD_RANK HOROVOD_RANK PMI_RANK SLURM_PROCID RANK SLURM_ARRAY_TASK_ID

# Calls that need several ranks, under the variables that their launchers set.
launchers: {}

# Horovod is asked for the rank once `init` has run. Before that, its launchers may be.
horovod: horovod.*.init
horovod-variables: HOROVOD_RANK OMPI_COMM_WORLD_RANK PMI_RANK

# Flags that hold the rank. One that is just named `rank` counts beside a `world_size`.
rank-flags: task_index task_id rank_id worker_id worker_index

# Flags that tell the launches of one experiment apart.
launch-flags: (run|trial|member|replicate)_?(id|idx|index|no|num|number)?|(rep|repeat|ensemble)_?(id|idx|index)

# Signs of several ranks that do not tell the rank.
distributed-calls: byteps.*.init
distributed-variables: RANK_SIZE WORLD_SIZE LOCAL_RANK OMPI_COMM_WORLD_LOCAL_RANK
distributed-flags: local_rank node_rank

# Patterns in the source text, which also find the branches that the default settings do not take.
averaging: >
  [aA]ll_?[rR]educe Distributed(Optimizer|GradientTape|GradReducer) distributed_\w*optimizer
  set_auto_parallel_context
broadcasts: >
  broadcast_(global_)?variables BroadcastGlobalVariables parameter_broadcast=True NPUEstimator\(
  (distribute|hccl_ops|hvd)\.broadcast\( \.Bcast\(

# What a name holds if its value differs between ranks.
rank-words: rank(?!_?size)|task_(index|id)|worker_(index|id)|tf_config|procid|device_id

# Calls whose first argument names what a launch writes or listens on. `second-namers` take it second.
namers: >
  os.{makedirs,mkdir} *.{mkdir,MakeDirs,MkDir,makedirs,save_weights,savefig,to_csv,savetxt,bind}
  ?.save numpy.{save,savez*} *.SummaryWriter logging.FileHandler
name-keywords: >
  model_dir log_dir logdir checkpoint_dir filepath directory save_path filename project_name port
# Keywords that are a hyperparameter anywhere. Each framework lists its `tuned` calls, which take some.
tuned-keywords: learning_rate lr batch_size epochs weight_decay momentum
# Variables that hold what a launch draws for itself.
name-words: (^|_)(port|suffix|(run|job|exp|experiment|trial|session)_?(id|name|dir|tag))$
tuned-words: (^|_)(lr|learning_?rate|weight_?decay|momentum|dropout(_rate)?|batch_?size)$
