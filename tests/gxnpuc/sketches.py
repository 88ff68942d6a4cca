"""Graphs written by hand, for tests that need no TensorFlow."""

import json

from porter.gxnpuc.graph_protos import TENSORFLOW


def node(name, op, *inputs, shape=None, extra=""):
    fields = [f"name: {json.dumps(name)}", f'op: "{op}"']
    fields += [f"input: {json.dumps(source)}" for source in inputs]
    if shape is not None:
        dimensions = " ".join(f"dim {{ size: {-1 if n is None else n} }}" for n in shape)
        fields.append(f'attr {{ key: "shape" value {{ shape {{ {dimensions} }} }} }}')
    return "node {\n  " + "\n  ".join([*fields, extra]) + "\n}\n"


def linear(weights="Const", x="input_x", y="result", shape=(None, 8)):
    return (
        node(x, "Placeholder", shape=shape, extra='attr { key: "dtype" value { type: DT_FLOAT } }')
        + node("w", weights)
        + node("product", "MatMul", x, "w")
        + node(y, "Identity", "product:0")
    )


def meta_graph(graph, tag="serve", inputs=(), outputs=()):
    arguments = "".join(
        f'{side} {{ key: "{key}" value {{ name: "{tensor}" }} }} '
        for side, tensors in (("inputs", inputs), ("outputs", outputs))
        for key, tensor in dict(tensors).items()
    )
    signature = f'signature_def {{ key: "serving_default" value {{ {arguments} }} }}'
    return f'meta_info_def {{ tags: "{tag}" }} graph_def {{ {graph} }} {signature * bool(outputs)}'


def saved_model(*meta_graphs):
    return "saved_model_schema_version: 1 " + "".join(f"meta_graphs {{{m}}}" for m in meta_graphs)


def binary(text, message="GraphDef"):
    return TENSORFLOW.parse(message, text).SerializeToString()
