"""The private names that this folder needs, beyond those that `adapters/tensorflow` lists."""

from ..tensorflow.private_names import within

FOR_SESSIONS = [
    *within("client.session", "SessionInterface BaseSession._do_run"),
    *within("client.session", "BaseSession._make_callable_from_options"),
    *within("ops.gradients_util", "_GradientsHelper"),
    *within("ops.resource_variable_ops", "BaseResourceVariable._in_graph_mode"),
    *within("training.checkpoint_utils", "_get_checkpoint_filename"),
    *within("training.monitored_session", "_MonitoredSession _WrappedSession"),
    *within("training.supervisor", "Supervisor._graph"),
]

# These are checked when the script imports their module.
ESTIMATOR = "tensorflow_estimator.python.estimator.estimator"
FOR_ESTIMATORS = [
    f"{ESTIMATOR}:Estimator._call_model_fn",
    f"{ESTIMATOR}:Estimator._config",
    f"{ESTIMATOR}:Estimator._export_all_saved_models",
    f"{ESTIMATOR}:Estimator._model_dir",
    f"{ESTIMATOR}:_load_global_step_from_checkpoint_dir",
    f"{ESTIMATOR}:maybe_overwrite_model_dir_and_session_config",
    f"{ESTIMATOR}:run_config.RunConfig._model_dir",
]
