# The parameter that takes a ConfigProto, as `keyword@position`: the calls that open a session.
sessions:
  config@1: >
    tensorflow.train.Supervisor.{managed_session,prepare_or_wait_for_session,PrepareSession}
    ?.{managed_session,prepare_or_wait_for_session}
  config@2: tensorflow.{,Interactive}Session tensorflow.train.{Chief,Worker}SessionCreator
  config@3: tensorflow.train.SingularMonitoredSession
  config@7: tensorflow.train.SessionManager.prepare_session
  config@8: tensorflow.contrib.training.evaluate_once
  config@9: >
    tensorflow.train.MonitoredTrainingSession
    tensorflow.contrib.training.{train,evaluate_repeatedly}
  config@11: tensorflow_gan.gan_train tensorflow.contrib.gan.gan_train
  session_config@13: slim.evaluation.evaluate_once
  session_config@16: slim.evaluation.evaluation_loop
  session_config@22: slim.learning.train
  session_creator@0: tensorflow.train.MonitoredSession

# The same for a RunConfig. Without a position, it differs by class and release, and is at least 3.
estimators:
  config@2: >
    tensorflow.estimator.{Estimator,tpu.TPUEstimator} tensorflow.contrib.learn.Estimator
  config@4: keras.estimator.model_to_estimator
  config: >
    tensorflow.estimator.{DNN,Linear,DNNLinearCombined,Baseline,BoostedTrees}{Classifier,Regressor,
    Estimator} tensorflow_gan.estimator.{,TPU,Star}GANEstimator
    tensorflow.contrib.gan.estimator.GANEstimator

stock-configs: >
  tensorflow.ConfigProto tensorflow.estimator.{RunConfig,RunConfig.replace,tpu.RunConfig}
  tensorflow.contrib.learn.RunConfig

# Calls that give a config for the NPU, and make one of the config that they are given.
adapter-configs: >
  npu_bridge.{npu_config_proto,npu_run_config_init,NPURunConfig,set_keras_session_npu_config,
  npu_clear_session,init_resource} npu_bridge.npu_init.* npu_device.compat.utils.*

# Every release of the vendor's converter goes by these spellings. The rest is left to `npu_init`.
converted: >
  Session InteractiveSession MonitoredTrainingSession Estimator TPUEstimator
  {DNN,Linear,DNNLinearCombined,Baseline,BoostedTrees}{Classifier,Regressor,Estimator}

# Calls by which a session comes to hold a model's variables.
variable-loaders: >
  *.restore tensorflow.{global_variables_initializer,initialize_all_variables,variables_initializer}
  tensorflow.initializers.global_variables tensorflow.saved_model.* keras.backend.set_session

keras-session-setters: >
  keras.backend.set_session npu_bridge.{set_keras_session_npu_config,npu_clear_session}
  npu_bridge.npu_init.npu_clear_session tensorflow.InteractiveSession
