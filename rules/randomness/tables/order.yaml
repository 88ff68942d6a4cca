# What makes runs differ whatever the seeds. Arguments are written `keyword` or `keyword@position`.

# What calls make of the order of their input. Any other call passes it on.
flow:
  # The order decides which elements come out, so sorting those is too late.
  picks: "*.{choice,choices,sample,train_test_split} itertools.islice"
  # The result depends on neither the order nor the elements.
  counts: >
    builtins.{len,bool,any,all,isinstance,print} numpy.{size,shape} os.path.{exists,isdir,isfile}
    logging.*
  sorts: >
    builtins.{sorted,sum,min,max} numpy.{sort,unique,union1d,intersect1d,setdiff1d} natsort.*
    *.{sort_values,isin,issubset,issuperset,isdisjoint,nunique} sklearn.preprocessing.Label*.fit
    tensorflow.{sort,data.Dataset.list_files} tensorflow.{,io.}matching_files
    tensorflow.{train,io}.match_filenames_once mindspore.dataset.{TFRecord,CSV,TextFile}Dataset
  # What is given to these is neither training data nor the model.
  aside: >
    *.{load_model,load_weights,restore,load_checkpoint,load_param_into_net,latest_checkpoint,
    init_from_checkpoint,import_meta_graph} keras.callbacks.* tensorflow.summary.*
    tensorflow.estimator.{EvalSpec,WarmStartSettings,RunConfig} mindspore.train.*Checkpoint*
aside-arguments: validation_data validation_steps valid_dataset callbacks hooks eval_spec
evaluations: >
  *.{evaluate,evaluate_generator,predict,predict_generator,predict_on_batch,test_on_batch}
  mindspore.Model.eval matplotlib.*
# Methods that store what they are given in their object.
learners: "*.{fit_on_texts,adapt,set_vocabulary,set_weights,build_vocab}"

# Calls that walk over a set without the interpreter seeing a loop.
set-walkers: >
  ?.join builtins.{sorted,dict.fromkeys} collections.{deque,Counter,OrderedDict.fromkeys}
  itertools.* numpy.fromiter pandas.{DataFrame,Index} random.sample keras.layers.StringLookup
  *.{fit_on_texts,set_vocabulary}
# Scalar: the calls that give one, or a collection of them.
scalars:
  number: >
    builtins.{range,len,ord,round} numpy.{arange,linspace,argmax,argmin,argsort,where,nonzero,
    flatnonzero,zeros,ones,random.randint,random.permutation,random.rand} random.{randint,randrange}
    keras.datasets.*.load_data *.argmax
  text: >
    *.{read,read_text,readline,readlines,split,rsplit,splitlines,strip,lstrip,rstrip,lower,upper,
    format,decode,word_tokenize} builtins.{open,chr,repr} {io,codecs}.open os.listdir glob.glob
    os.path.{basename,splitext} jieba.{cut,lcut}
# Calls whose elements are those of their first input.
conveyors: >
  builtins.sorted numpy.{array,asarray,unique,concatenate} *.{tolist,flatten,ravel,reshape}
  itertools.chain itertools.chain.from_iterable
restarts: os.exec*

listings:
  list: os.listdir glob.{glob,glob1} tensorflow.gfile.{glob,listdir}
  iterator: glob.iglob pathlib.*Path.{glob,rglob,iterdir} ?.{rglob,iterdir}
  unknown: ?.glob
  entries: os.scandir
  tree: os.walk tensorflow.gfile.walk pathlib.Path.walk
# Calls that read samples. With the words below, they tell a listing's use where its flow is lost.
readers: >
  *.{imread,load_img,read_file,read_csv} PIL.Image.open numpy.{load,loadtxt,fromfile} builtins.open
  {io,codecs}.open tensorflow.gfile.*File tensorflow.data.* mindspore.dataset.* librosa.load
  scipy.io.* h5py.File
# Calls that fill an open file, which a reader may then hand on to training.
writers: "*.{write,writelines}"
data-words: data|train|sample|image|img|batch|corpus|record
checkpoint-words: ckpt|checkpoint|snapshot|(model|save|log|summary|output)s?_?(dir|path)
other-words: (?<![a-z])(logs?|test|testing|val|valid|validation|eval|predict|infer|clean|count|plot|show)(?![a-z])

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
generators:
  python: random.{Random,SystemRandom} numpy.random.{RandomState,default_rng,Generator}
  tensorflow: tensorflow.random.{Generator,Generator.from_*,get_global_generator}
# Keras calls that take `workers`, and the argument for the data: their own, or their receiver's.
keras-workers:
  - {apis: "*.fit", data: x@0, workers: workers}
  - {apis: "*.fit_generator", data: generator@0, workers: workers}
  - {apis: "keras.utils.{PyDataset,Sequence}", workers: workers@0}
  - {apis: keras.utils.GeneratorEnqueuer.start, source: generator@0, workers: workers@0}
  - {apis: keras.utils.OrderedEnqueuer.start, source: sequence@0, workers: workers@0}
# Steps of a MindSpore pipeline that run Python code. A worker that is a process has its own seed.
mindspore-stages:
  - {apis: "mindspore.dataset.Dataset.map ?.map", code: operations@0, workers: num_parallel_workers@3}
  - {apis: mindspore.dataset.Dataset.batch, code: per_batch_map, workers: num_parallel_workers@2}
  - apis: mindspore.dataset.GeneratorDataset
    code: source@0
    workers: num_parallel_workers@5
    default: serial processes
# Python's own workers. Without `workers`, the call makes a single one.
#   default: parallel without the argument. serial: the count that makes the tasks run in turn.
#   threads: they share their generators. forks: each seeds `random` anew when it starts.
pools:
  - {apis: concurrent.futures.ThreadPoolExecutor, workers: max_workers@0, serial: "1", default: parallel, threads: yes}
  - {apis: "multiprocessing.{pool.ThreadPool,dummy.Pool}", workers: processes@0, serial: "1", default: parallel, threads: yes}
  - {apis: concurrent.futures.ProcessPoolExecutor, workers: max_workers@0, default: parallel, forks: yes}
  - {apis: "multiprocessing.{,pool.}Pool", workers: processes@0, default: parallel, forks: yes}
  - {apis: joblib.Parallel, workers: n_jobs@0, serial: "1"}
  - {apis: tensorlayer.prepro.threading_data, workers: thread_count@2, default: parallel, threads: yes}
  - {apis: threading.Thread, threads: yes}
  - {apis: multiprocessing.Process, forks: yes}
# scikit-learn's searches train in new processes, which no seed of the script reaches.
searches: >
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
as-completed: "*.imap_unordered concurrent.futures.as_completed"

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
summaries: tensorflow.summary.{scalar,histogram,image,audio} slim.summaries.add_*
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
