"""The few fields of TensorFlow's protobuf messages that porter reads."""

from porter.protos import ProtoSchema

_TYPES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8
QINT32 BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2
FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2"""
"""In the order of their numbers."""
_REFERENCE = 100
"""What a type's number gains when it is a reference to a variable."""

DATA_TYPES = {
    f"DT_{name}{suffix}": number + offset
    for number, name in enumerate(_TYPES.split())
    for suffix, offset in (("", 0), ("_REF", _REFERENCE))
}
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
TENSORFLOW = ProtoSchema(_MESSAGES, enums={"DataType": DATA_TYPES}, unions=["Value"])
