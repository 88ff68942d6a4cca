# Objects that build and train Keras models for a search, and the calls that set them going.
wrapped-models: >
  {keras.wrappers.scikit_learn,scikeras,scikeras.wrappers}.Keras{Classifier,Regressor}
  {keras_tuner,kerastuner}.{,tuners.}{RandomSearch,Hyperband,BayesianOptimization,GridSearch}
search-runs: "*.{fit,search} sklearn.model_selection.{cross_val_score,cross_val_predict,cross_validate}"

# Calls that make, or in eager code apply, a weight update.
updates: >
  *.minimize *.apply_gradients slim.learning.create_train_op slim.optimize_loss
  tensorflow.contrib.{training.create_train_op,layers.optimize_loss} keras.optimizers.*.apply
  tensorflow.train.import_meta_graph
not-updates: scipy.*
session-runs: tensorflow.Session.run ?.run
tapes: tensorflow.GradientTape
derivatives: tensorflow.{gradients,GradientTape.gradient}
assignments: "*.{assign,assign_add,assign_sub}"

builds: >
  {keras,slim,tflearn,tensorlayer}.* tensorflow.{data,layers,nn,estimator,train,distribute}.*
  tensorflow.{Variable,get_variable,placeholder,Session,InteractiveSession,Graph} npu_bridge.NPU*
starters: >
  minimize apply_gradients create_train_op optimize_loss apply import_meta_graph run
  cross_val_score cross_val_predict cross_validate search gradients gradient
marks: >
  \.(?:fit_generator|train_on_batch|minimize|apply|apply_gradients)\s*\( \.gradients?\(
  train_and_evaluate gan_train create_train_op optimize_loss import_meta_graph
  KerasClassifier KerasRegressor keras_?tuner launch_train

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
