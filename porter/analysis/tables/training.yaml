# Style: the calls that run training steps.
steps:
  keras: keras.Model.{fit,fit_generator,train_on_batch}
  estimator: tensorflow.estimator.Estimator.{train,fit} tensorflow.estimator.train_and_evaluate
  slim: slim.learning.train tensorflow.contrib.training.train tensorflow_gan.gan_train
    tensorflow.contrib.gan.gan_train
  other: >
    tflearn.{DNN,SequenceGenerator,Trainer}.fit tensorlayer.utils.fit
    tensorpack.{,train.}launch_train_with_config
mindspore-steps:
  mindspore-model: mindspore.Model.{train,fit}
  mindspore-loop: mindspore.nn.{TrainOneStepCell,Optimizer}.__call__ mindspore.nn.Optimizer.step

# Objects that build and train Keras models for a search, and the calls that set them going.
wrapped-models: >
  {keras.wrappers.scikit_learn,scikeras,scikeras.wrappers}.Keras{Classifier,Regressor}
  {keras_tuner,kerastuner}.{,tuners.}{RandomSearch,Hyperband,BayesianOptimization,GridSearch}
searches: "*.{fit,search} sklearn.model_selection.{cross_val_score,cross_val_predict,cross_validate}"

# Calls that make, or in eager code apply, a weight update.
updates: >
  *.minimize *.apply_gradients slim.learning.create_train_op slim.optimize_loss
  tensorflow.contrib.{training.create_train_op,layers.optimize_loss} keras.optimizers.*.apply
  tensorflow.train.import_meta_graph
not-updates: scipy.*
runs: tensorflow.Session.run ?.run
gradients: tensorflow.GradientTape
derivatives: tensorflow.{gradients,GradientTape.gradient}
assignments: "*.{assign,assign_add,assign_sub}"
mindspore-gradients: mindspore.{,ops.}{grad,value_and_grad} mindspore.ops.GradOperation.__call__

# Words besides those above with which a script's top level can set training going.
starters: TrainOneStepCell TrainOneStepWithLossScaleCell trainable_params import_module automain
  cross_val_score cross_val_predict cross_validate search gradients gradient

# Regular expressions, one of which is in the code that any program reaches: a sign of training, or
# of a choice of code that names do not show.
marks: >
  \.(?:fit|fit_generator|train_on_batch|train|minimize|apply|apply_gradients)\s*\(
  train_and_evaluate gan_train create_train_op optimize_loss import_meta_graph TrainOneStep
  build_train_network value_and_grad GradOperation \.grad\( optimizer\(
  KerasClassifier KerasRegressor keras_?tuner launch_train \.gradients?\(
  import_module globals\( getattr\(

# A `fit` on an object of unknown class is Keras's if it is given one of these, or was compiled.
keras-keywords: epochs nb_epoch steps_per_epoch validation_data validation_split initial_epoch

# Version: the calls, as written, that only it has.
tensorflow-versions:
  "1": >
    tensorflow.{Session,InteractiveSession,ConfigProto,placeholder,get_variable,variable_scope,
    set_random_seed,global_variables_initializer,reset_default_graph,enable_eager_execution,
    random_uniform,random_normal,truncated_normal} tensorflow.{contrib,layers,app,logging,flags}.*
    tensorflow.train.*Optimizer tensorflow.random.set_random_seed npu_bridge.*
    tensorflow.keras.backend.{get,set}_session tensorflow.keras.layers.CuDNN{LSTM,GRU}
    keras.backend.tensorflow_backend.* tensorflow.{get_default_graph,train.Saver}
    tensorflow.train.{MonitoredTrainingSession,Supervisor,get_global_step,get_or_create_global_step}
  "2": >
    tensorflow.random.{set_seed,Generator.*,get_global_generator} npu_device.{open,global_options}
    tensorflow.{optimizers,keras.optimizers.legacy,keras.layers.experimental.preprocessing}.*
    tensorflow.config.{list_physical_devices,set_visible_devices}
    tensorflow.summary.create_file_writer
    tensorflow.keras.layers.{Rescaling,Normalization,TextVectorization,MultiHeadAttention}
    tensorflow.keras.{utils,preprocessing}.image_dataset_from_directory
    tensorflow.keras.layers.Random{Flip,Rotation,Zoom,Crop,Contrast,Brightness,Translation}
  "2.8": >
    {tensorflow.,}keras.utils.set_random_seed tensorflow.config.experimental.enable_op_determinism
  "2.16": keras.{ops,random}.*
