# Each row is reported once in a program, at its first call. `advice` follows the call's name.

multi-device:
  - apis: horovod.* byteps.*
    advice: >-
      trains on several devices; replace it by hand with HCCL
      (`npu_distributed_optimizer_wrapper`, or `npu_device.distribute`)
  - apis: >
      tensorflow.{,contrib.}distribute.{,experimental.}{Mirrored,MultiWorkerMirrored,CentralStorage,
      ParameterServer,CollectiveAllReduce,TPU}Strategy
      tensorflow.distribute.{mirrored_strategy,collective_all_reduce_strategy}.*Strategy
    advice: is a distribution strategy; replace it by hand with the adapter's `NPUStrategy`
  - apis: >
      tensorflow.{contrib.nccl,nccl_ops,contrib.all_reduce,collective_ops}.*
      tensorflow.distribute.{NcclAllReduce,HierarchicalCopyAllReduce} cupy.cuda.nccl.*
    advice: reduces across GPUs; replace it by hand with `hccl_ops`
  - apis: >
      keras.utils.{,multi_gpu_utils.,training_utils.}multi_gpu_model
      tensorflow.estimator.{replicate_model_fn,TowerOptimizer}
    advice: copies the model to several GPUs; the adapter runs one process for each NPU
  - apis: >
      tensorflow.{train,distribute}.Server tensorflow.train.SyncReplicasOptimizer
    advice: is part of a parameter-server cluster, which must be ported by hand

unsupported:
  - apis: >
      keras.layers.{,cudnn_recurrent.}CuDNN{LSTM,GRU} tensorflow.contrib.cudnn_rnn.Cudnn{LSTM,GRU,
      RNNTanh,RNNRelu} tensorflow.raw_ops.CudnnRNN*
    advice: has only a CUDA kernel; use the plain LSTM or GRU layer
    severity: error
  - apis: cupy.* cupyx.* pynvml.* pycuda.*
    advice: needs an NVIDIA GPU
    severity: error
  - apis: >
      tensorflow.{estimator.,}tpu.{CrossShardOptimizer,cross_replica_sum,rewrite,replicate,shard,
      batch_parallel,initialize_system,outside_compilation,keras_to_tpu_model}
      tensorflow.tpu.experimental.* tensorflow.contrib.cluster_resolver.TPUClusterResolver
      tensorflow.distribute.cluster_resolver.TPUClusterResolver
    advice: needs a TPU
    severity: error
  - apis: keras.{ops,random}.*
    advice: needs Keras 3, and the adapter is built for TensorFlow 1.15 and 2.6.5
    severity: error
  - apis: >
      tensorflow.train.{start_queue_runners,string_input_producer,slice_input_producer,
      range_input_producer,input_producer,batch,batch_join,shuffle_batch,shuffle_batch_join,
      QueueRunner} slim.dataset_data_provider.DatasetDataProvider
    advice: reads input through a queue, which the adapter cannot; use `tf.data` or placeholders
    severity: warning
  - apis: >
      tensorflow.train.experimental.{enable_mixed_precision_graph_rewrite,
      MixedPrecisionLossScaleOptimizer} tensorflow.contrib.mixed_precision.LossScaleOptimizer
      keras.mixed_precision.{,experimental.}LossScaleOptimizer
    advice: >-
      is mixed precision for GPUs; use the adapter's `precision_mode` and its loss-scale optimizer
    severity: warning

wide-types: float64 double complex64 complex128
# The calls that would put such a type into the model.
typed: >
  tensorflow.{Variable,get_variable,placeholder} keras.layers.* keras.Input keras.backend.set_floatx

placements: tensorflow.{,Graph.}device tensorflow.{,contrib.}distribute.OneDeviceStrategy
