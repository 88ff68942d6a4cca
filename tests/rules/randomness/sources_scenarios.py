"""Runs in a real environment, and answers the questions in the JSON file that it is given."""

import functools
import inspect
import json
import pydoc
import random
import sys

import numpy as np
import tensorflow as tf

ROOTS = {"tensorflow": [], "keras": ["keras"], "slim": ["contrib", "slim"]}


def parameters(name):
    """The positional and the keyword parameters of an API, if this environment has it."""
    head, *path = name.split(".")
    if head in ROOTS:
        found = functools.reduce(lambda o, part: getattr(o, part, None), ROOTS[head] + path, tf)
    else:
        found = pydoc.locate(name)
    try:
        listed = [p for p in inspect.signature(found).parameters.values() if p.name != "self"]
    except (TypeError, ValueError):
        return None
    positional = [p.name for p in listed if p.kind == p.POSITIONAL_OR_KEYWORD]
    named = [p.name for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    is_wrapper = any(p.kind == p.VAR_POSITIONAL for p in listed) and not positional
    return None if is_wrapper else {"positional": positional, "named": named}


def draw(prelude, code, seeded):
    """The value of `code` when only the `seeded` generators have a seed."""
    is_graph = not tf.executing_eagerly()
    tf.keras.backend.clear_session()
    random.seed(1 if "python" in seeded else None)
    np.random.seed(1 if "numpy" in seeded else None)
    tf.compat.v1.set_random_seed(1 if "tensorflow" in seeded else None)
    names = {}
    exec(prelude + code, names)
    out = names["out"]
    if is_graph and tf.is_tensor(out):
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            out = session.run(out)
    return np.asarray(out).tobytes()


def repeats(prelude, code, seeded):
    return draw(prelude, code, seeded) == draw(prelude, code, seeded)


with open(sys.argv[1]) as file:
    asked = json.load(file)
answers = {
    "parameters": {name: parameters(name) for name in asked["apis"]},
    "repeats": [repeats(asked["prelude"], code, seeded) for code, seeded in asked["draws"]],
}
with open(sys.argv[1], "w") as file:
    json.dump(answers, file)
