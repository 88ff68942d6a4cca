prints: tensorflow.{print,Print,print_v2}
asserts: tensorflow.{,debugging.}{Assert,assert_*}
# Asserts that do their work while the graph is built.
static-asserts: >
  tensorflow.{,debugging.}assert_{rank,rank_at_least,rank_in,type,scalar,integer,shapes,
  same_float_dtype,proper_iterable,variables_initialized}
# Names whose result is known while the graph is built, at least as a rule.
static-names: shape get_shape int_shape rank size ndims dtype len constant
summaries: tensorflow.summary.{scalar,histogram,image,audio,text,tensor_summary}
# Summaries that write by themselves, as those of a `host_call` must.
writing-summaries: tensorflow.contrib.summary.{scalar,histogram,image,audio,generic}

# Mode: the calls that switch the whole process to it.
switches:
  graph: tensorflow.disable_{eager_execution,v2_behavior} npu_device.compat.enable_v1
  eager: tensorflow.enable_{eager_execution,v2_behavior}

# How a framework runs the functions given to it. Any other way may run ops that nothing waits for.
callers:
  directly: >
    absl.app.run tensorflow.make_template slim.add_arg_scope tensorflow.contrib.framework.add_arg_scope
    contextlib.contextmanager functools.wraps gin.configurable gin.tf.configurable
  control-flow: tensorflow.{cond,case,switch_case,while_loop,map_fn,scan,foldl,foldr}
  function: tensorflow.function tensorflow.contrib.eager.defun
  # TensorFlow 2 traces these as functions.
  layers: keras.* tensorflow.layers.* tensorflow.nn.*

# What a call does with the tensors that it is given. A call that is not listed may run them.
uses:
  runs: >
    tensorflow.{Session,estimator,debug,saved_model,data,distribute}.* tensorflow.train.*Hook
    tensorflow.train.{SessionRunArgs,Supervisor,Scaffold,QueueRunner,queue_runner.*,*Session}
    tensorflow.train.{batch,batch_join,shuffle_batch,shuffle_batch_join,maybe_batch,*_producer}
    tensorflow.contrib.{training,learn,gan,summary}.* tensorflow.{add_to_collections,Variable}
    tensorflow.{get_variable,get_static_value,*.eval,*.run} slim.{learning,evaluation,summaries}.*
    slim.prefetch_queue.* keras.backend.{function,eval,get_value,batch_get_value}
    keras.layers.*.{add_loss,add_update,add_metric}
  builds: >
    tensorflow.* slim.* keras.{backend,layers,losses}.* npu_bridge.{npu_ops,util}.*
    *.{minimize,apply_gradients,compute_gradients,assign,assign_add,assign_sub,get_shape,set_shape}
    builtins.{print,len,isinstance,type,repr} logging.* absl.logging.* *.format
# Ops that put themselves in a collection, and what runs that collection.
collected:
  - ops: tensorflow.summary.* slim.summary.*
    by: >
      tensorflow.summary.merge_all tensorflow.merge_all_summaries tensorflow.summary.merge
      tensorflow.estimator.* tensorflow.train.{MonitoredTrainingSession,Supervisor} slim.learning.*
      tensorflow.contrib.training.* npu_bridge.NPUEstimator
  - ops: tensorflow.losses.* slim.losses.*
    by: "*.{get_total_loss,get_losses,get_regularization_loss,get_regularization_losses}"

# Parameter: the calls that differentiate that argument, and so need not compute it.
gradients:
  loss: "*.{minimize,compute_gradients}"
  ys: tensorflow.gradients
# Parameter: the ops that hand that argument on, and its gradient back.
copies:
  input_: tensorflow.Print
  input: tensorflow.identity
# Losses with a value for each example. The gradient needs their shape, and so computes them.
unreduced: >
  tensorflow.{square,squared_difference,abs,pow} tensorflow.math.{square,squared_difference,abs,pow}
  tensorflow.nn.{*_with_logits,*_with_logits_v2,ctc_loss,nce_loss,sampled_softmax_loss} keras.losses.*

# What a step may be made to compute besides its own work. The first match counts.
extras:
  # These need a feed, or change some state.
  harmful: >
    tensorflow.{placeholder,sparse_placeholder,sparse.placeholder,py_func,py_function,numpy_function,
    import_graph_def,assign*,scatter_*,count_up_to} *.{get_next,dequeue*,get_tensor_by_name}
    tensorflow.{metrics,data,Session,lookup,contrib.metrics,contrib.lookup}.* slim.metrics.*
    tensorflow.train.{*batch,*batch_join,*_producer}
  harmless: >
    tensorflow.* slim.* numpy.* builtins.* math.* keras.{layers,losses}.*
    *.{get_shape,as_list,format,compute_gradients,reshape,astype}
# What may be made under the control dependencies that are meant for the train op.
part-of-train-op:
  "no": >
    tensorflow.{Session,estimator,summary,data}.* tensorflow.train.{Saver,*Session,Supervisor}
    tensorflow.{*_initializer,initialize_*,placeholder,Graph,reset_default_graph}
  "yes": >
    tensorflow.* slim.learning.create_train_op slim.optimize_loss npu_bridge.* builtins.*
    *.{minimize,apply_gradients,compute_gradients,assign,assign_add}
# Calls that surely give tensors, and no function or Python list of the kind that a `host_call` takes.
tensors: >
  tensorflow.{losses,nn,layers,contrib.summary}.* tensorflow.{,math.}{reduce_*,add,add_n}
  tensorflow.{reshape,identity,cast,constant} tensorflow.train.*global_step
