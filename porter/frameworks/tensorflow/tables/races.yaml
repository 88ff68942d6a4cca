# What makes runs differ whatever the seeds. Arguments are written `keyword` or `keyword@position`.

# The styles of training, and the calls, that take one step at a time.
stepwise: session tape *.train_on_batch
pools:
  - {apis: tensorlayer.prepro.threading_data, workers: thread_count@2, default: parallel, threads: yes}
generator-objects:
  framework: tensorflow.random.{Generator,Generator.from_*,get_global_generator}

# Steps of a tf.data pipeline that call a function from several threads.
#   default: parallel without the argument. clear: an argument that may not stand beside it.
#   nested: the function is called in order, and only the datasets that it returns run at once.
parallel:
  - {apis: "tensorflow.data.Dataset.map* ?.map", workers: num_parallel_calls@1, serial: None}
  - {apis: "*.interleave", workers: num_parallel_calls@3, serial: None, nested: yes}
  - apis: tensorflow.data.experimental.map_and_batch*
    workers: num_parallel_calls@4
    serial: "1"
    default: parallel
    clear: num_parallel_batches@2
  - {apis: "tensorflow.data.experimental.{parallel,sloppy}_interleave", workers: cycle_length@1, serial: "1"}
python-ops: tensorflow.{py_func,py_function,numpy_function,data.Dataset.from_generator}
python-steps: tensorflow.data.Dataset.{map,flat_map,interleave,from_generator}
determinism: tensorflow.config.experimental.enable_op_determinism
# Keras calls that take `workers`, and the argument for the data: their own, or their receiver's.
keras-workers:
  - {apis: "*.fit", data: x@0, workers: workers}
  - {apis: "*.fit_generator", data: generator@0, workers: workers}
  - {apis: "keras.utils.{PyDataset,Sequence}", workers: workers@0}
  - {apis: keras.utils.GeneratorEnqueuer.start, source: generator@0, workers: workers@0}
  - {apis: keras.utils.OrderedEnqueuer.start, source: sequence@0, workers: workers@0}
# scikit-learn's searches train in new processes, which no seed of the script reaches.
parallel-searches: >
  sklearn.model_selection.{,Halving}{Grid,Randomized,Random}SearchCV
  sklearn.model_selection.{cross_val_score,cross_val_predict,cross_validate}

# Arguments that let elements overtake each other, and the value that keeps them in order.
#   unless: an argument that may keep the order, whatever the switch says.
#   shuffles: the switch also shuffles, so ordinary runs keep it.
unordered:
  - {apis: "tensorflow.data.Dataset.map ?.map", switch: deterministic@2, ordered: "True", workers: num_parallel_calls@1}
  - {apis: "*.interleave", switch: deterministic@4, ordered: "True", workers: num_parallel_calls@3}
  - {apis: tensorflow.data.Dataset.batch, switch: deterministic@3, ordered: "True", workers: num_parallel_calls@2}
  - {apis: tensorflow.data.experimental.parallel_interleave, switch: sloppy@3, ordered: "False"}
  - {apis: tensorflow.data.experimental.make_csv_dataset, switch: sloppy, ordered: "False"}
  - {apis: tensorflow.data.experimental.make_batched_features_dataset, switch: sloppy_ordering, ordered: "False"}
  - {apis: tensorflow.data.experimental.sloppy_interleave}
  - {apis: "tensorflow_datasets.load tensorflow_datasets.*.as_dataset", switch: shuffle_files, ordered: "False", unless: read_config, shuffles: yes}

# TensorFlow 1 input queues.
#   threads: how many fill the queue. feeders: a list with a thread for each item.
#   shuffle: the switch of a shuffling queue. capacity and least: its bounds, with their defaults.
queues:
  - {apis: "tensorflow.estimator.inputs.{numpy,pandas}_input_fn", threads: num_threads@6, shuffle: shuffle@4}
  - {apis: tensorflow.train.batch, threads: num_threads@2}
  - {apis: tensorflow.train.maybe_batch, threads: num_threads@3}
  - {apis: "tensorflow.train.{,maybe_}batch_join", feeders: tensors_list@0}
  - {apis: tensorflow.train.shuffle_batch, threads: num_threads@4, capacity: capacity@2, least: min_after_dequeue@3}
  - {apis: tensorflow.train.maybe_shuffle_batch, threads: num_threads@5, capacity: capacity@2, least: min_after_dequeue@3}
  - {apis: "tensorflow.train.{,maybe_}shuffle_batch_join", feeders: tensors_list@0, capacity: capacity@2, least: min_after_dequeue@3}
  - apis: slim.*DatasetDataProvider
    threads: num_readers@1
    shuffle: shuffle@3
    capacity: common_queue_capacity@5
    least: common_queue_min@6
    defaults: {shuffle: "1", capacity: "256", least: "128"}
  - apis: slim.*parallel_read
    threads: num_readers@3
    shuffle: shuffle@5
    capacity: capacity@7
    least: min_after_dequeue@8
    defaults: {threads: "4", shuffle: "1", capacity: "256", least: "128"}

# Calls that start a thread for summaries, the summaries, and the calls that give a new batch.
summary-threads:
  - {apis: slim.learning.train, folder: logdir@1, summaries: summary_op@15, interval: save_summaries_secs@16}
  - {apis: tensorflow.train.Supervisor, folder: logdir@7, summaries: summary_op@8, interval: save_summaries_secs@11}
summary-ops: tensorflow.summary.{scalar,histogram,image,audio} slim.summaries.add_*
batches: "*.{get_next,dequeue,dequeue_many} tensorflow.train.{,maybe_}{,shuffle_}batch{,_join}"

# Ops that race within one step of a session.
all-weights: tensorflow.trainable_variables slim.{get_model_variables,get_trainable_variables}
estimator-specs: tensorflow.estimator.{EstimatorSpec,tpu.TPUEstimatorSpec} npu_bridge.NPUEstimatorSpec
joint-updates: "*.get_joint_train_hooks"
# The optimizers of standalone Keras that always read their step, and the calls that date that Keras.
step-readers: adam adamax nadam
old-keras: keras.backend.{get_session,set_session}
new-keras: keras.optimizers.{adam_v2,gradient_descent_v2,rmsprop_v2,legacy,experimental}.*

# Switches that bring back the variables of TensorFlow 1, and the calls that make such variables.
old-variables: tensorflow.{disable_v2_behavior,disable_resource_variables}
old-weights: >
  tensorflow.{Variable,get_variable} tensorflow.layers.{dense,conv*,separable_conv*}
  {slim,tensorflow.contrib.layers}.{fully_connected,conv*,separable_conv*}
weight-lists: tensorflow.{Variable,get_variable,trainable_variables,global_variables}

# Calls whose results come after all the gradients that they are given.
gradient-joins: >
  tensorflow.{global_norm,linalg.global_norm,tuple,concat,cond}
  *.{run,eval,compute_gradients,minimize}
