# An outside call is taken to run each function that it is given, there and then. The exceptions:
behaviour:
  # Returns a callable that runs the function.
  wraps: functools.update_wrapper
  # Keeps the function for a later call, which the framework models.
  holds: ""
  # Only looks at what it is given.
  inspects: inspect.* funcsigs.*
  # Also makes an object whose attributes are its arguments.
  stores: >
    types.SimpleNamespace argparse.Namespace easydict.EasyDict munch.Munch
  # Only makes such an object.
  packs: namedtuple.__call__
  # Loads settings into its receiver, so that what was stored there is only a default.
  overrides: >
    *.{merge_from_file,merge_from_list,merge_from_other_cfg,merge_from_dict,override_from_dict}
    easydict.EasyDict.update munch.Munch.update
  # Calls `main` of the script when it is given no function. As a decorator, runs that at once.
  main: absl.app.run sacred.Experiment.automain
  # Also runs an outside function that is its first argument.
  applies: ""
  # Runs its first argument on the items of its second.
  feeds: ""
  # Passes its own keywords on to the function.
  relays: ""
  # Calls the `run` method of its receiver.
  starts: "{threading.Thread,multiprocessing.Process}.start"
  # Calls the same method of the object that its receiver wraps.
  delegates: "*.apply_gradients"
  # Never returns.
  exits: sys.exit builtins.{exit,quit} os._exit argparse.ArgumentParser.error
  # Starts afresh, so that functions which were already followed are worth following again.
  restarts: ""

# Methods that a framework calls on the program's objects that it is given.
protocol: __call__ __getitem__ __iter__ __next__ on_* begin end
