launchers:
  RANK_ID: >
    hccl.*.get_rank_id npu_bridge.{get_rank_id,get_npu_rank_id,NPUDistributedOptimizer}
    npu_device.distribute.*
distributed-calls: >
  tensorflow.distribute.{,experimental.}{MultiWorkerMirrored,ParameterServer}Strategy
  tensorflow.train.ClusterSpec
distributed-variables: TF_CONFIG

# Calls that read the task from TF_CONFIG unless they are given a resolver.
tf-config: >
  tensorflow.distribute.{,experimental.}MultiWorkerMirroredStrategy
  tensorflow.distribute.cluster_resolver.TFConfigClusterResolver

# Calls that take a part of a dataset.
cuts: "*.{shard,take,skip,experimental_distribute_dataset}"

namers: >
  keras.Model.save keras.callbacks.{ModelCheckpoint,TensorBoard,CSVLogger}
  tensorflow.summary.{FileWriter,create_file_writer}
second-namers: >
  tensorflow.train.{Saver.save,CheckpointManager} tensorflow.saved_model.save
  keras.{models,saving}.save_model tensorflow.estimator.Estimator
tuned: >
  keras.optimizers.* tensorflow.optimizers.* tensorflow.train.*{Optimizer,_decay}
  keras.regularizers.* keras.layers.{Dense,*Dropout,Conv*D,LSTM,GRU,Embedding}
