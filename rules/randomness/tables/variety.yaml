# Where a seed makes draws repeat. Arguments are written `keyword` or `keyword@position`.

# Calls that give a dataset, or something that holds one, besides those that are typed as a dataset.
carriers: >
  ?.{map,shuffle,batch,padded_batch,repeat,prefetch,cache,filter,take,skip,apply,interleave,
  flat_map,unbatch,shard,with_options,concatenate,zip,split} *.experimental_distribute_dataset
  *.{make_initializable_iterator,make_initializer} tensorflow_datasets.as_numpy
  tensorflow.data.experimental.* mindspore.dataset.*Sampler mindspore.dataset.{vision,transforms}.*
# Calls that are given a dataset and read no sample of it.
inspectors: >
  builtins.{len,print,type,isinstance,hasattr} logging.* *.{format,info,debug}
  *.{cardinality,get_next,get_next_as_optional,string_handle,from_structure,from_string_handle}
  *.get_output_{types,shapes,classes} *.{get_dataset_size,get_batch_size,get_repeat_count}
  *.{get_col_names,output_shapes,output_types,num_classes,reset} mindspore.Model.build
# Calls that read a dataset once from its start.
readers: >
  *.{run,evaluate,predict,adapt,reduce,as_numpy_iterator,make_one_shot_iterator,get_single_element}
  *.create_{tuple,dict}_iterator mindspore.Model.{train,fit,eval}
# Steps that part the training data from what is held out.
splits: "{tensorflow.data.Dataset,?}.skip mindspore.dataset.Dataset.split"
# Steps of a pipeline that trace a function.
steps: >
  tensorflow.data.Dataset.{map*,flat_map,interleave,filter,scan,group_by_window}
  tensorflow.data.experimental.{map_and_batch*,parallel_interleave,group_by_window}
  ?.{map,flat_map,interleave}
# Other calls that trace a function into a graph of its own on TensorFlow 2.
traces: tensorflow.{cond,case,switch_case,while_loop,map_fn}
# Ops that have a stateless form with the same arguments.
stateless: >
  tensorflow.random.{uniform,normal,truncated_normal,categorical,shuffle} tensorflow.nn.dropout
  tensorflow.image.random_{flip_left_right,flip_up_down,brightness,contrast,crop,hue,jpeg_quality,
  saturation} tensorflow.image.sample_distorted_bounding_box
# Datasets that draw. Their seed may be a tensor.
random-datasets: >
  tensorflow.data.* ?.shuffle
# Those that give the same draws in each pass on TensorFlow 2 too, unless `rerandomize_each_iteration`.
seeded-once: tensorflow.data.*.{sample_from_datasets,random,RandomDataset,rejection_resample}
# Strategies that run the input pipeline on another machine.
remote-input: tensorflow.distribute.{,experimental.}{TPU,ParameterServer}Strategy
graph-mode: tensorflow.disable_{eager_execution,v2_behavior} npu_device.compat.enable_v1

processes: "multiprocessing.{,context.}Process ?.Process"
pools: "multiprocessing.{,pool.}Pool ?.Pool concurrent.futures.ProcessPoolExecutor"

# Calls whose first argument names what a launch writes or listens on.
namers: >
  os.{makedirs,mkdir} *.{mkdir,MakeDirs,MkDir,makedirs,save_weights,savefig,to_csv,savetxt,bind}
  keras.Model.save ?.save numpy.{save,savez*} keras.callbacks.{ModelCheckpoint,TensorBoard,CSVLogger}
  tensorflow.summary.{FileWriter,create_file_writer} *.SummaryWriter logging.FileHandler
  mindspore.train.{ModelCheckpoint,SummaryCollector,SummaryRecord}
# Calls that take such a name second.
second-namers: >
  tensorflow.train.{Saver.save,CheckpointManager} tensorflow.saved_model.save
  mindspore.{,train.}save_checkpoint keras.{models,saving}.save_model tensorflow.estimator.Estimator
name-keywords: >
  model_dir log_dir logdir checkpoint_dir filepath directory save_path filename project_name port
# Calls that are given hyperparameters, and the keywords that are one anywhere.
tuned: >
  keras.optimizers.* tensorflow.optimizers.* tensorflow.train.*{Optimizer,_decay}
  keras.regularizers.* keras.layers.{Dense,*Dropout,Conv*D,LSTM,GRU,Embedding}
  mindspore.nn.{SGD,Momentum,Adam*,RMSProp,Dense,Dropout}
tuned-keywords: learning_rate lr batch_size epochs weight_decay momentum
# Variables that hold what a launch draws for itself.
name-words: (^|_)(port|suffix|(run|job|exp|experiment|trial|session)_?(id|name|dir|tag))$
tuned-words: (^|_)(lr|learning_?rate|weight_?decay|momentum|dropout(_rate)?|batch_?size)$
