"""Keras models as NPUEstimators."""

import tensorflow.compat.v1 as tf

from .npu_estimator import NPUEstimator


def model_to_npu_estimator(
    keras_model=None,
    keras_model_path=None,
    custom_objects=None,
    model_dir=None,
    checkpoint_format="saver",
    config=None,
    job_start_file="",
):
    plain = tf.keras.estimator.model_to_estimator(
        keras_model, keras_model_path, custom_objects, model_dir, None, checkpoint_format
    )
    return NPUEstimator(
        plain._model_fn, model_dir, config, None, job_start_file, plain._warm_start_settings
    )
