"""Runs the scripts that it is given, one by one, and prints what each did as a line of JSON.

The first argument is the adapter's package for graphs.

Importing `npu_init` gives every session the adapter's defaults, which would hide a session that
was not ported. So the configs are read on their way in, before that patch sees them.
"""

import importlib
import json
import os
import runpy
import sys

import tensorflow.compat.v1 as tf

sessions = []


def watch(session_class):
    original = session_class.__init__

    def __init__(self, target="", graph=None, config=None):
        seen = config or tf.ConfigProto()
        entries = seen.graph_options.rewrite_options.custom_optimizers
        sessions.append([[entry.name for entry in entries], seen.inter_op_parallelism_threads])
        original(self, target, graph, config=config)

    session_class.__init__ = __init__


importlib.import_module(f"{sys.argv[1]}.npu_init")
tf.disable_v2_behavior()
watch(tf.Session)
watch(tf.InteractiveSession)
for path in sys.argv[2:]:
    sessions.clear()
    tf.keras.backend.clear_session()
    os.chdir(os.path.dirname(path))
    result = runpy.run_path(path, run_name="__main__")["result"]
    print("RESULT", json.dumps({"result": float(result), "sessions": sessions}))
