"""Run each script in a graph of its own. All output goes to stdout, after a line with its path."""

import os
import runpy
import sys

import tensorflow.compat.v1 as tf

os.dup2(1, 2)
tf.logging.set_verbosity(tf.logging.ERROR)
for path in sys.argv[1:]:
    print("\nSCRIPT", path, flush=True)
    with tf.Graph().as_default():
        runpy.run_path(path, run_name="__main__")
    sys.stdout.flush()
