# What a call means for the moment at which the adapter starts.
start:
  # Has no effect, or fails, once it has started.
  set-up: >
    os.{putenv,environ.setdefault,environ.update} tensorflow.config.threading.set_*
    tensorflow.config.{,experimental.}set_* tensorflow.config.optimizer.set_*
    tensorflow.config.experimental.enable_* npu_device.global_options
    tensorflow.{enable,disable}_{eager_execution,v2_behavior}
  # Is forgotten by `npu_device.open`, which replaces the eager context.
  seed: tensorflow.set_random_seed keras.utils.set_random_seed
  # Makes no op.
  neutral: >
    tensorflow.{config,logging,gfile,test,autograph,compat,sysconfig,device_lib,errors}.*
    tensorflow.{function,custom_gradient,get_logger,executing_eagerly,TensorSpec,TensorShape,
    ConfigProto,GPUOptions} keras.datasets.* keras.backend.{set_floatx,floatx,image_data_format,
    set_image_data_format} keras.utils.{get_file,to_categorical,register_keras_serializable,
    np_utils.*,get_custom_objects} keras.preprocessing.{sequence,text}.*
  op: tensorflow.* keras.* slim.* tensorflow_*
