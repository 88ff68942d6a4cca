seed-calls:
  tensorflow.set_random_seed: {seed: seed@0, generators: tensorflow}
  keras.utils.set_random_seed: {seed: seed@0, generators: python numpy tensorflow}
  "transformers.{,trainer_utils.}set_seed": {generators: tensorflow}
generators:
  tensorflow:
    name: TensorFlow
    call: tensorflow.compat.v1.set_random_seed
    after: tensorflow.{enable_eager_execution,enable_v2_behavior}
volatile:
  the clock: tensorflow.timestamp
private-generators:
  - {apis: tensorflow.random.Generator.from_non_deterministic_state, from: python, instead: from_seed}
  - apis: tensorflow.random.get_global_generator
    from: python
    setter: tensorflow.random.set_global_generator
    set-by: ${tensorflow.random.set_global_generator}(${tensorflow.random.Generator}.from_seed(%s))
private-seeds: tensorflow.random.Generator.from_seed
passes-lazy: "*.{arg_scope,variable_scope}"
# Calls that keep a lazy source, which then draws as part of another.
keeps-lazy: tensorflow.{,contrib.,contrib.layers.}feature_column.*
# Calls that give the initializer that they are told.
initializer-lookups: keras.initializers.get

# What Keras draws from, by the TensorFlow version from which that holds.
keras-generators:
  "0": tensorflow numpy
  "2": tensorflow python
  "2.16": python

# Calls after which the default graph has no seed, and the version from which that is no longer so.
resets:
  - {apis: "tensorflow.{reset_default_graph,disable_eager_execution,disable_v2_behavior}"}
  - {apis: "tensorflow.{enable_eager_execution,enable_v2_behavior}", until: "2"}
  - {apis: "keras.{backend,utils}.clear_session npu_bridge.npu_clear_session", until: "2"}
  - {apis: "npu_device.{open,compat.enable_v1}"}

# Where an Estimator takes its config, by constructor.
estimator-configs:
  config@2: >
    tensorflow.estimator.Estimator tensorflow.estimator.tpu.TPUEstimator npu_bridge.NPUEstimator
    tensorflow.contrib.learn.Estimator
  config@4: keras.estimator.model_to_estimator
  config: "*"

# Estimators that refuse a plain RunConfig, so that none can be made up for them.
own-configs: >
  tensorflow.estimator.tpu.TPUEstimator npu_bridge.NPUEstimator
  npu_bridge.keras_to_npu.model_to_npu_estimator tensorflow_gan.estimator.TPUGANEstimator

# Where a config takes its seed.
config-seeds:
  tf_random_seed@1: tensorflow.estimator.RunConfig
  tf_random_seed@3: npu_bridge.NPURunConfig
  tf_random_seed: >
    tensorflow.estimator.tpu.RunConfig tensorflow.contrib.learn.RunConfig
    tensorflow.estimator.RunConfig.replace

# Calls that hand on the config that they are given.
config-wrappers:
  run_config@0: npu_bridge.npu_run_config_init
