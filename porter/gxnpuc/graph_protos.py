"""The few fields of TensorFlow's protobuf messages that porter reads. Parsers skip the rest."""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

_TYPES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8
QINT32 BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2
FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2"""
"""In the order of their numbers."""
_REFERENCE = 100
"""What a type's number gains when it is a reference to a variable."""
_USUAL_NAMES = {"FLOAT": "float32", "DOUBLE": "float64", "HALF": "float16"}
_DTYPES = {n: _USUAL_NAMES.get(name, name.lower()) for n, name in enumerate(_TYPES.split()) if n}

# Each field is its name, number and type. A `*` marks a repeated one.
_MESSAGES = {
    "SavedModel": ["saved_model_schema_version 1 int64", "meta_graphs 2 *MetaGraphDef"],
    "MetaGraphDef": ["meta_info_def 1 MetaInfo", "graph_def 2 GraphDef", "signature_def 5 *Named"],
    "MetaInfo": ["tags 4 *string"],
    "Named": ["key 1 string", "value 2 Signature"],
    "Signature": ["inputs 1 *Argument", "outputs 2 *Argument"],
    "Argument": ["key 1 string", "value 2 TensorInfo"],
    "TensorInfo": ["name 1 string"],
    "GraphDef": ["node 1 *NodeDef"],
    "NodeDef": ["name 1 string", "op 2 string", "input 3 *string", "attr 5 *Attribute"],
    "Attribute": ["key 1 string", "value 2 Value"],
    "Value": [
        *("list 1 List", "s 2 bytes", "i 3 int64", "b 5 bool"),
        *("type 6 DataType", "shape 7 Shape", "tensor 8 Tensor"),
    ],
    "List": ["i 3 *int64", "shape 7 *Shape"],
    "Tensor": [
        *("dtype 1 DataType", "tensor_shape 2 Shape"),
        *("tensor_content 4 bytes", "float_val 5 *float", "int_val 7 *int32"),
    ],
    "Shape": ["dim 2 *Dimension", "unknown_rank 3 bool"],
    "Dimension": ["size 1 int64"],
    "CheckpointState": ["model_checkpoint_path 1 string"],
}


def dtype_name(number: int) -> str | None:
    return _DTYPES.get(number % _REFERENCE)


def parse(message: str, content: bytes | str) -> Any:
    """The named message, from its binary or text form. Raises ValueError if it is not one."""
    parsed = message_factory.GetMessageClass(_pool().FindMessageTypeByName(message))()
    try:
        if isinstance(content, bytes):
            parsed.ParseFromString(content)
        else:
            text_format.Parse(content, parsed, allow_unknown_field=True)
    except text_format.ParseError as error:
        line = error.GetLine()
        raise ValueError(f"its text is not valid{f' at line {line}' if line else ''}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except (DecodeError, ValueError):
        raise ValueError("it is cut short, damaged or of another format") from None
    return parsed


@cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="graph.proto", syntax="proto3")
    types = file.enum_type.add(name="DataType")
    for number, name in enumerate(_TYPES.split()):
        types.value.add(name=f"DT_{name}", number=number)
        types.value.add(name=f"DT_{name}_REF", number=number + _REFERENCE)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields:
            _describe(message.field.add(), *field.split())
        if name == "Value":
            message.oneof_decl.add(name="kind")
            for choice in message.field:
                choice.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _describe(field: Any, name: str, number: str, kind: str) -> None:
    field.name, field.number = name, int(number)
    field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
    kind = kind.lstrip("*")
    if kind.islower():
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    else:
        field.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
        field.type_name = f".{kind}"
