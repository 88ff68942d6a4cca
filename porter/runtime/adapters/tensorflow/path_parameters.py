"""TensorFlow's functions that hand a path to native code. See `Adapter.path_parameters`."""

_TF = "tensorflow.python."
_RESTORING = {
    "TrackableSaver.save": {"file_prefix": "prefix"},
    "TrackableSaver.restore": {"save_path": "read"},
}
FUNCTIONS = {
    f"{_TF}lib.io.file_io": {
        "FileIO.__init__": {"name": "by mode"},
        "file_exists_v2": {"path": "read"},
        "is_directory_v2": {"path": "read"},
        "list_directory_v2": {"path": "read"},
        "stat_v2": {"path": "read"},
        "get_matching_files_v2": {"pattern": "read"},
        "create_dir_v2": {"path": "folder"},
        "recursive_create_dir_v2": {"path": "folder"},
        "copy_v2": {"src": "read", "dst": "write"},
        "rename_v2": {"src": "entry", "dst": "entry"},
        "delete_file_v2": {"path": "entry"},
        "delete_recursively_v2": {"path": "tree"},
    },
    f"{_TF}lib.io.tf_record": {
        "TFRecordWriter.__init__": {"path": "replace"},
        "tf_record_iterator": {"path": "read"},
        "tf_record_random_reader": {"path": "read"},
    },
    f"{_TF}ops.gen_io_ops": {
        "save_v2": {"prefix": "prefix"},
        "restore_v2": {"prefix": "read"},
        "write_file": {"filename": "replace"},
        "read_file": {"filename": "read"},
        "matching_files": {"pattern": "read"},
    },
    f"{_TF}ops.gen_logging_ops": {"print_v2": {"output_stream": "write"}},
    f"{_TF}training.saver": {
        "Saver.save": {"save_path": "prefix"},
        "Saver.restore": {"save_path": "read"},
    },
    f"{_TF}training.tracking.util": _RESTORING,
    f"{_TF}checkpoint.checkpoint": _RESTORING,
    f"{_TF}training.checkpoint_utils": {"_get_checkpoint_filename": {"ckpt_dir_or_file": "read"}},
    f"{_TF}training.py_checkpoint_reader": {"NewCheckpointReader": {"filepattern": "read"}},
    f"{_TF}pywrap_tensorflow_internal": {"NewCheckpointReader": {"filepattern": "read"}},
    f"{_TF}saved_model.save": {"save_and_return_nodes": {"export_dir": "files"}},
    f"{_TF}saved_model.load": {"load_partial": {"export_dir": "read"}},
    f"{_TF}summary.writer.event_file_writer": {"EventFileWriter.__init__": {"logdir": "write"}},
    f"{_TF}ops.summary_ops_v2": {
        "create_file_writer": {"logdir": "write"},
        "create_file_writer_v2": {"logdir": "write"},
    },
    f"{_TF}profiler.profiler_v2": {"start": {"logdir": "files"}},
    f"{_TF}data.ops.readers": {"_create_or_validate_filenames_dataset": {"filenames": "read"}},
    f"{_TF}data.ops.dataset_ops": {
        "DatasetV2.from_tensor_slices": {"tensors": "data"},
        "DatasetV2.list_files": {"file_pattern": "read"},
        "DatasetV2.cache": {"filename": "prefix"},
        "DatasetV2.save": {"path": "files"},
        "DatasetV2.snapshot": {"path": "files"},
        "DatasetV2.load": {"path": "read"},
    },
    f"{_TF}training.input": {"string_input_producer": {"string_tensor": "read"}},
}
