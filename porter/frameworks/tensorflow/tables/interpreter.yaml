# Additions to the sections of `analysis/tables`, which describes them.
never-local: >
  tensorflow tensorflow_core tensorflow_estimator keras tf_keras tf_slim npu_bridge npu_device
  tfdbg_ascend

aliases:
  tensorflow: >
    tensorflow_core tensorflow_estimator tensorflow.{compat,v1,v2,python,_api,ops,framework,client,
    platform,array_ops,control_flow_ops,math_ops,logging_ops,check_ops,init_ops,random_ops,
    variables,gradients_impl,state_ops,dtypes,constant_op,random_seed,eager,def_function,backprop,
    session}
  tensorflow.nn: tensorflow.{nn_ops,nn_impl}
  tensorflow.nn.rnn_cell: tensorflow.contrib.rnn tensorflow.{rnn_cell,rnn_cell_impl}
  tensorflow.image: tensorflow.{image_ops,image_ops_impl}
  tensorflow.layers: tensorflow.layers.{core,convolutional,layers}
  tensorflow.train: >
    tensorflow.training tensorflow.train.{training,monitored_session,input}
    tensorflow.contrib.learn.monitored_session
  tensorflow.contrib.learn: tensorflow.contrib.learn.{python,learn}
  tensorflow.get_variable: tensorflow.variable_scope.get_variable
  tensorflow.variable_scope: tensorflow.variable_scope.variable_scope
  tensorflow.data: tensorflow.data.{ops,dataset_ops,readers}
  tensorflow.data.experimental: tensorflow.contrib.data
  tensorflow.estimator: >
    tensorflow.estimator.{estimator,estimator_lib,run_config,training,model_fn}
    tensorflow.contrib.estimator
  tensorflow.estimator.inputs: tensorflow.estimator.inputs.{numpy_io,pandas_io}
  tensorflow.estimator.tpu: >
    tensorflow.contrib.tpu tensorflow.estimator.tpu.{python,tpu,tpu_config,tpu_estimator}
  tensorflow.gfile: tensorflow.io.gfile
  tensorflow.gfile.glob: tensorflow.gfile.Glob
  tensorflow.gfile.listdir: tensorflow.gfile.ListDirectory
  tensorflow.gfile.walk: tensorflow.gfile.Walk
  tensorflow.set_random_seed: tensorflow.random.{set_seed,set_random_seed}
  tensorflow.random.uniform: tensorflow.random_uniform
  tensorflow.random.normal: tensorflow.random_normal
  tensorflow.random.truncated_normal: tensorflow.truncated_normal
  tensorflow.random.shuffle: tensorflow.random_shuffle
  tensorflow.random.gamma: tensorflow.random_gamma
  tensorflow.random.poisson: tensorflow.random_poisson
  tensorflow.random.categorical: tensorflow.{multinomial,random.multinomial}
  tensorflow.random.Generator: tensorflow.random.experimental.Generator
  tensorflow.image.random_crop: tensorflow.random_crop
  tensorflow.enable_eager_execution: tensorflow.contrib.eager.enable_eager_execution
  tensorflow.ConfigProto: tensorflow.core.protobuf.config_pb2.ConfigProto
  tensorflow.distributions: tensorflow.distributions.{normal,categorical,bernoulli,uniform}
  tensorflow.contrib.layers: tensorflow.contrib.layers.{python,layers,initializers}
  slim: tf_slim tensorflow.contrib.slim slim.{python,slim,layers,initializers}
  absl.app: tensorflow.app
  absl.flags: tensorflow.flags absl.app.flags
  keras: tensorflow.keras tensorflow.contrib.keras tf_keras keras_core keras.{src,api,python,keras}
  keras.Model: keras.models.Model keras.engine.Model keras.engine.training.Model
  keras.Sequential: keras.models.Sequential keras.engine.sequential.Sequential
  keras.layers: >
    keras.layers.{core,convolutional,convolutional_recurrent,recurrent,embeddings,noise,local,
    wrappers,normalization,advanced_activations,experimental,preprocessing}
  keras.layers.Layer: keras.Layer keras.engine.Layer keras.engine.{topology,base_layer}.Layer
  keras.utils: keras.utils.data_utils
  keras.utils.Sequence: keras.utils.PyDataset
  keras.utils.image_dataset_from_directory: keras.preprocessing.image_dataset_from_directory
  keras.utils.text_dataset_from_directory: keras.preprocessing.text_dataset_from_directory
  keras.utils.timeseries_dataset_from_array: keras.preprocessing.timeseries_dataset_from_array
  keras.backend: keras.backend.tensorflow_backend
  keras.preprocessing: keras_preprocessing keras.legacy.preprocessing
  keras.preprocessing.image: keras.preprocessing.image.image_data_generator
  tflearn: tflearn.{layers,core,conv,recurrent,normalization,embedding_ops,models,data_augmentation}
  keras.applications: keras_applications
  npu_bridge: >
    npu_device.compat.v1 npu_bridge.npu_init.{npu_hook,npu_estimator,npu_optimizer}
    npu_bridge.{estimator,npu,npu_config,npu_estimator,npu_hook,npu_optimizer,
    npu_callbacks,npu_loss_scale_optimizer,npu_loss_scale_manager}

exports:
  npu_bridge.npu_init: >
    tf=tensorflow os tensorflow.session backend=keras.backend tensorflow.core.protobuf.config_pb2
    npu_bridge.{util,npu_ops,npu_rnn,npu_scope,keras_to_npu,NPURunConfig,ProfilingConfig,
    MemoryConfig,DumpConfig,DynamicInputConfig,NPUEstimator,NPUEstimatorSpec,SetIterationsVarHook,
    NPUCheckpointSaverHook,NPUOutputTensorHook,NPUBroadcastGlobalVariablesHook,
    NPUBroadcastGlobalVariablesCallback,NPUOptimizer,NPUDistributedOptimizer,NPULossScaleOptimizer,
    npu_config_proto,npu_run_config_init,set_keras_session_npu_config,npu_hooks_append,
    npu_callbacks_append,npu_clear_session,npu_distributed_optimizer_wrapper,npu_tf_optimizer,
    npu_keras_optimizer,get_rank_id,get_rank_size,get_local_rank_id,get_npu_rank_id,
    get_npu_rank_size,get_npu_local_rank_id,FixedLossScaleManager,KerasDistributeOptimizer,
    ExponentialUpdateLossScaleManager,npu_graph_options,npu_optimizer_options,init_resource}
    tensorflow.core.protobuf.{rewriter_config_pb2,rewriter_config_pb2.RewriterConfig}

results:
  "?": keras.applications.*.preprocess_input keras.applications.*.decode_predictions
  keras.Model: >
    keras.Sequential keras.models.{load_model,clone_model,model_from_json,model_from_yaml,
    model_from_config} keras.saving.load_model keras.utils.multi_gpu_model keras.applications.*
    keras.{Model,Sequential}.from_config
  tensorflow.estimator.Estimator: >
    tensorflow.estimator.{DNN,Linear,DNNLinearCombined,Baseline,BoostedTrees}{Classifier,Regressor,
    Estimator} tensorflow.estimator.tpu.TPUEstimator keras.estimator.model_to_estimator
    npu_bridge.NPUEstimator npu_bridge.keras_to_npu.model_to_npu_estimator
    tensorflow_gan.estimator.{GANEstimator,TPUGANEstimator,StarGANEstimator}
    tensorflow.contrib.gan.estimator.GANEstimator tensorflow.contrib.learn.Estimator
    tensorflow.estimator.{EstimatorV2,add_metrics}
  tensorflow.estimator.RunConfig: >
    tensorflow.estimator.tpu.RunConfig npu_bridge.{NPURunConfig,npu_run_config_init}
    tensorflow.estimator.RunConfig.replace tensorflow.contrib.learn.RunConfig
  tensorflow.Session: >
    tensorflow.{InteractiveSession,get_default_session} keras.backend.get_session
    tensorflow.train.{MonitoredTrainingSession,MonitoredSession,SingularMonitoredSession}
    tensorflow.train.Supervisor.{managed_session,prepare_or_wait_for_session}
    tensorflow.Session.as_default npu_bridge.set_keras_session_npu_config
    tensorflow.debug.*WrapperSession
  tensorflow.Graph: tensorflow.get_default_graph tensorflow.Graph.as_default
  tensorflow.data.Dataset: >
    tensorflow.data.Dataset.* tensorflow.data.*Dataset tensorflow.data.experimental.*Dataset
    tensorflow.data.experimental.{make_csv_dataset,make_batched_features_dataset,
    sample_from_datasets,choose_from_datasets} tensorflow_datasets.load
    keras.utils.{image,text,audio}_dataset_from_directory keras.utils.timeseries_dataset_from_array
  keras.utils.Sequence: >
    keras.preprocessing.image.ImageDataGenerator.{flow,flow_from_directory,flow_from_dataframe}
    keras.preprocessing.image.{,Directory,NumpyArray}Iterator
    keras.preprocessing.sequence.TimeseriesGenerator

attributes:
  tensorflow.Graph: tensorflow.Session.graph
  tensorflow.data.Dataset: tensorflow.data.Dataset.[]

behaviour:
  wraps: >
    tensorflow.{function,make_template,custom_gradient,recompute_grad} tensorflow.contrib.eager.defun
  holds: >
    tensorflow.estimator.{Estimator,EstimatorV2,TrainSpec,EvalSpec,add_metrics} tensorflow.estimator.tpu.TPUEstimator
    npu_bridge.NPUEstimator tensorflow_gan.estimator.* tensorflow.contrib.gan.estimator.GANEstimator
    tensorflow.contrib.learn.Estimator
  inspects: tensorflow.python.util.{tf_inspect,function_utils}.*
  applies: tensorflow.data.Dataset.{map,flat_map,filter} tensorflow.{map_fn,vectorized_map}
  feeds: tensorflow.{py_func,py_function,numpy_function}
  relays: tensorlayer.prepro.threading_data
  restarts: >
    tensorflow.{reset_default_graph,disable_eager_execution,disable_v2_behavior,
    enable_eager_execution,enable_v2_behavior} tensorflow.Graph.as_default
    keras.{backend,utils}.clear_session
protocol: build call train_step after_create_session before_run after_run
# The method that calling an object of a framework's class leads to: the first that it has.
forward: call _build
# Blocks in which each new op waits for the ops that the block is given.
control-blocks: "*.control_dependencies"
# Functions that `fix` adds to scripts. Each is read as an API, such as `porter.vary_by_epoch`.
added-functions: vary_by_epoch
