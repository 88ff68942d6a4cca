"""Pieces of the rules' examples."""

_CONFIG = """\
CORENAME: GRUS  # The chip
MODEL_FILE: model.pb
OUTPUT_FILE: model.h
INPUT_OPS:
    input_x: [1, 784]
OUTPUT_OPS: [result]
"""
_INPUT = """\
node {
  name: "input_x" op: "Placeholder"
  attr { key: "shape" value { shape { dim { size: -1 } dim { size: 784 } } } }
}
"""
SCRIPT = """\
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 784], name="input_x")
y = tf.matmul(x, tf.Variable(tf.zeros([784, 10])))
y = tf.identity(y, name="result")
tf.train.write_graph(tf.get_default_graph(), ".", "model.pb")
"""


def config(old: str = "", new: str = "") -> dict[str, str]:
    """A sound config, with `new` in place of `old`, or at its end."""
    return {"config.yaml": _CONFIG.replace(old, new) if old else _CONFIG + new}


def with_graph(old: str = "", new: str = "", op: str = "Relu", other: str = "") -> dict[str, str]:
    """That config, and a graph in which `op` takes the input and any node of type `other`."""
    nodes = [_INPUT, f'node {{ name: "other" op: "{other}" }}\n' if other else ""]
    operands = '["input_x", "other"]' if other else '"input_x"'
    nodes.append(f'node {{ name: "result" op: "{op}" input: {operands} }}\n')
    return {**config(old, new), "model.pb": "".join(nodes)}
