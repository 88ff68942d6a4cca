"""gxnpuc configs, by what the real compiler makes of them, with the codes that porter must give.

The graphs that they name come from `graph_scenarios.py`.
"""

CORES = ("GRUS", "LEO", "APUS", "FORNAX", "AQUILA")
_QUANTIZED = {"QUANT_FILE": "{core}.quant", "IN_FEATS_FILE": "samples.txt"}
_NEEDS = {
    "LEO": {"NPU_UNIT": "NPU32", "COMPRESS": "false"},
    **dict.fromkeys(("APUS", "FORNAX", "AQUILA"), _QUANTIZED),
}
IMAGE = "{input_x: [1, 4, 4, 2]}"


def config(core="GRUS", graph="model.pb", more="", **changes):
    """A sound config for a core. A change to None leaves the key out."""
    settings = {
        "CORENAME": core,
        "PB_FILE" if core == "LEO" else "MODEL_FILE": graph,
        "OUTPUT_FILE": "model.npu",
        **{key: value.format(core=core) for key, value in _NEEDS.get(core, {}).items()},
        "INPUT_OPS": "\n    input_x: [1, 8]",
        "OUTPUT_OPS": "[result]",
        **changes,
    }
    lines = [f"{key}: {value}" for key, value in settings.items() if value is not None]
    return "\n".join([*lines, more]).replace(": \n", ":\n")


def fed(dimensions, *arguments, **changes):
    return config(*arguments, INPUT_OPS=f"\n    input_x: {dimensions}", **changes)


def on_each(cores, cases):
    return {f"{core}-{name}": case for core in cores for name, case in cases(core).items()}


# gxnpuc stops.
REJECTED = {
    **on_each(
        CORES,
        lambda core: {
            "no-model": (config(core, None), "GX004"),
            "no-output-file": (config(core, OUTPUT_FILE=None), "GX004"),
            "no-inputs": (config(core, INPUT_OPS=None), "GX004"),
            "scalar-outputs": (config(core, OUTPUT_OPS="result"), "GX009"),
            "output-type": (config(core, OUTPUT_TYPE="C_CODE"), "GX010"),
            "open-batch": (fed("[None, 8]", core), "GX011"),
            "output-tensor": (config(core, OUTPUT_OPS="[result:0]"), "GX012"),
            "text-graph": (config(core, "text.pb"), "GX021"),
            "unfrozen": (config(core, "unfrozen.pb"), "GX022"),
            "wrong-output": (config(core, OUTPUT_OPS="[results]"), "GX023"),
            "wrong-width": (fed("[1, 7]", core), "GX024"),
            "unfed": (config(core, "two.pb"), "GX025"),
            "argmax": (config(core, "argmax.pb"), "GX027"),
        },
    ),
    "open-bracket": (config(OUTPUT_OPS="[result"), "GX001"),
    "full-width-colon": (config().replace("OUTPUT_FILE: ", "OUTPUT_FILE\uff1a"), "GX001"),
    "trailing-document": (config(more="---\n"), "GX001"),
    "tab-indent": (config().replace("    ", "\t"), "GX002"),
    "tab-before-comment": (config(COMPRESS="true\t# Smaller"), "GX002"),
    "gbk": (config(more="# 芯片型号\n").encode("gbk"), "GX003"),
    "utf-16": (config().encode("utf-16"), "GX003"),
    "no-core": (config(CORENAME=None), "GX004"),
    "no-outputs": (config(OUTPUT_OPS=None), "GX004"),
    "LEO-model-file": (config("LEO", None, MODEL_FILE="model.pb"), "GX004"),
    "LEO-no-unit": (config("LEO", NPU_UNIT=None), "GX004"),
    "LEO-no-compress": (config("LEO", COMPRESS=None), "GX004"),
    "LEO-no-bits": (config("LEO", COMPRESS="true"), "GX004"),
    "LEO-no-exponent": (config("LEO", FLOAT16="true"), "GX004"),
    "APUS-no-quant-file": (config("APUS", QUANT_FILE=None), "GX004"),
    "FORNAX-no-samples": (config("FORNAX", IN_FEATS_FILE=None), "GX004"),
    "AQUILA-no-quant-file": (config("AQUILA", QUANT_FILE=None), "GX004"),
    "miscased-core-key": (config().replace("CORENAME", "corename"), "GX006"),
    "unindented-input": (config().replace("    ", ""), "GX009"),
    "number-for-flag": (config(COMPRESS="1"), "GX009"),
    "quoted-flag": (config(COMPRESS='"true"'), "GX009"),
    "empty-list": (config(FP16_OUT_OPS=""), "GX009"),
    "list-of-inputs": (config(INPUT_OPS="[input_x]"), "GX009"),
    "miscased-core": (config(CORENAME="grus"), "GX010"),
    "unknown-core": (config(CORENAME="LEO_MPW"), "GX010"),
    "GRUS-unit": (config(NPU_UNIT="NPU64"), "GX010"),
    "LEO-bits": (config("LEO", COMPRESS="true", COMPRESS_QUANT_BITS="3"), "GX010"),
    "LEO-both-formats": (
        config("LEO", COMPRESS="true", COMPRESS_QUANT_BITS=8, FLOAT16="true", FLOAT16_EXP_BITS=5),
        "GX010",
    ),
    "AQUILA-method": (config("AQUILA", QUANT_METHOD="mse"), "GX010"),
    "AQUILA-pytorch": (config("AQUILA", FRAMEWORK="PT"), "GX010"),
    "null-batch": (fed("[null, 8]"), "GX011"),
    "float-batch": (fed("[1.0, 8]"), "GX011"),
    "negative-batch": (fed("[-1, 8]"), "GX011"),
    "zero-batch": (fed("[0, 8]"), "GX011"),
    "tuple": (fed("(1, 8)"), "GX011"),
    "input-tensor": (config().replace("input_x", "input_x:0"), "GX012"),
    "no-output-folder": (config(OUTPUT_FILE="absent/model.npu"), "GX015"),
    "output-is-folder": (config(OUTPUT_FILE="saved"), "GX015"),
    "saved-model": (config(graph="saved/saved_model.pb"), "GX021"),
    "saved-model-folder": (config(graph="saved"), "GX021"),
    "meta-graph": (config(graph="model.meta"), "GX021"),
    "no-graph-at-all": (config(graph="samples.txt"), "GX021"),
    "not-encrypted": (config(MODEL_ENCRYPTED="true"), "GX021"),
    "wrong-input": (config().replace("input_x", "x"), "GX023"),
    "wrong-rank": (fed("[1, 2, 4]"), "GX024"),
    "inner-input-width": (config(INPUT_OPS="{product: [1, 3]}"), "GX024"),
    "LEO-training-nodes": (config("LEO", "training.pb"), "GX025 GX027"),
    "idle-input": (
        config(graph="two.pb", INPUT_OPS="{input_x: [1, 8], state: [1, 4]}", OUTPUT_OPS="[logits]"),
        "GX026",
    ),
    "GRUS-softmax": (config("GRUS", "softmax.pb"), "GX027"),
    "APUS-softmax": (config("APUS", "softmax.pb"), "GX027"),
    "FORNAX-softmax": (config("FORNAX", "softmax.pb"), "GX027"),
    "dropout": (config(graph="dropout.pb"), "GX027"),
    "batch-256": (fed("[256, 8]"), "GX028"),
    "overlapping-pool": (config(graph="overlap.pb", INPUT_OPS=IMAGE), "GX028"),
    "transpose": (fed("[1, 3, 4, 5]", graph="reversed.pb"), "GX028"),
    "zero-kernel": (config(graph="zero-conv.pb", INPUT_OPS=IMAGE, CONV2D_COMPRESS="true"), "GX029"),
    "zero-weights": (config(graph="zeros.pb", COMPRESS="true"), "GX029"),
}

# gxnpuc stops, and porter has no finding. These are its notes.
UNREPORTED = {
    "empty": ("", ""),
    "absent-graph": (config(graph="absent.pb"), "GX020"),
    "absent-quant-file": (config("APUS", QUANT_FILE="absent.quant"), "GX020"),
    "quant-file-of-another-core": (config("APUS", QUANT_FILE="AQUILA.quant"), ""),
    "compiler-fault": (config("AQUILA", "softmax.pb", QUANT_FILE="softmax.quant"), ""),
}

# gxnpuc compiles, but not what was meant.
SILENT = {
    **on_each(
        CORES,
        lambda core: {
            "unknown-key": (config(core, COMPRES="true"), "GX005"),
            "miscased-key": (config(core, output_type="c_code"), "GX006"),
            "duplicate-key": (config(core, more="OUTPUT_FILE: other.npu\n"), "GX007"),
        },
    ),
    "lowercase-compress": (config(compress="true"), "GX006"),
    "both-model-keys": (config(graph="softmax.pb", PB_FILE="model.pb"), "GX008"),
    "GRUS-ignores": (config(COMPRESS_QUANT_BITS="8"), "GX008"),
    "LEO-ignores": (config("LEO", FUSE_BN="true"), "GX008"),
    "APUS-ignores": (config("APUS", CONV2D_COMPRESS="true"), "GX008"),
    "FORNAX-ignores": (config("FORNAX", FP16_OUT_OPS="[result]"), "GX008"),
    "AQUILA-ignores": (config("AQUILA", NPU_UNIT="NPU32"), "GX008"),
    "word-for-flag": (config(FUSE_BN="banana"), "GX009"),
    "quoted-false": (config(CONV2D_COMPRESS='"false"'), "GX009"),
    "repeated-output": (config(OUTPUT_OPS="[result, result]"), "GX013"),
    "unknown-fp16-output": (config(FP16_OUT_OPS="[reslut]"), "GX014"),
    "unknown-exclusion": (config(EXCLUDE_COMPRESS_OPS="[weights]"), "GX023"),
    "batch-beyond-fixed": (fed("[4, 8]", graph="fixed.pb"), "GX024"),
}

LEGAL = {
    **{core: config(core) for core in CORES},
    "LEO-softmax": config("LEO", "softmax.pb"),
    "FORNAX-cpu-softmax": config(
        "FORNAX", "softmax.pb", QUANT_FILE="cpu.quant", SUPPORT_CPU_OP="true"
    ),
    "other-core-name": config(CORENAME="V150"),
    "bom": config().encode("utf-8-sig"),
    "crlf": config().replace("\n", "\r\n"),
    "chinese": config(COMPRESS="true  # 压缩\t权重"),
    "yes": config(COMPRESS="yes"),
    "document-start": "---\n" + config(),
    "json": """{"CORENAME": "GRUS", "MODEL_FILE": "model.pb", "OUTPUT_FILE": "model.npu",
               "INPUT_OPS": {"input_x": [1, 8]}, "OUTPUT_OPS": ["result"]}""",
    "block-lists": fed("\n    - 1\n    - 8", OUTPUT_OPS="\n- result"),
    "anchor": config(OUTPUT_OPS="&outputs [result]", FP16_OUT_OPS="*outputs"),
    "merge": config(more="<<: {COMPRESS: true}\n"),
    "pb-file": config(graph=None, PB_FILE="model.pb"),
    "batch-255": fed("[255, 8]"),
    "inner-input": config(INPUT_OPS="{product: [1, 4]}"),
    "inner-output": config(graph="softmax.pb", OUTPUT_OPS="[logits]"),
    "two-inputs": config(graph="two.pb", INPUT_OPS="{input_x: [1, 8], state: [1, 4]}"),
    "training-nodes": config(graph="training.pb"),
    "constant-ops": config(graph="folded.pb"),
    "default-placeholder": config(graph="default.pb"),
    "pool": config(graph="pool.pb", INPUT_OPS=IMAGE),
    "convolution": config(graph="conv.pb", INPUT_OPS=IMAGE, CONV2D_COMPRESS="true"),
    "channels-first": fed("[1, 3, 4, 5]", graph="swapped.pb"),
    "spared-zero-weights": config(
        graph="zeros.pb", COMPRESS="true", EXCLUDE_COMPRESS_OPS="[Const]"
    ),
    "spared-zero-kernel": config(
        graph="zero-conv.pb", INPUT_OPS=IMAGE, CONV2D_COMPRESS="true",
        EXCLUDE_CONV2D_COMPRESS_OPS="[Identity/_0__cf__0]",
    ),
    "plain-zero-weights": config(graph="zeros.pb"),
    "GRUS-options": config(
        NPU_UNIT="NPU32", COMPRESS="true", CONV2D_COMPRESS="false", OUTPUT_TYPE="c_code",
        FP16_OUT_OPS="[]", FUSE_BN="true", WEIGHT_CACHE_SIZE=0, SPACE_OPTIMIZATION=1,
    ),
    "LEO-compressed": config(
        "LEO", NPU_UNIT="NPU64", COMPRESS="true", COMPRESS_QUANT_BITS=4, COMPRESS_TYPE="GAUSSIAN"
    ),
    "LEO-float16": config("LEO", FLOAT16="true", FLOAT16_EXP_BITS=5, MODEL_STORAGE="SRAM"),
    "APUS-options": config("APUS", SPLIT_CMD="false", STATE_OUT_OPS="", MAX_CACHE_SIZE=0),
    "FORNAX-options": config("FORNAX", SUPPORT_CPU_OP="true", STATE_8BIT="false"),
    "AQUILA-options": config("AQUILA", QUANT_METHOD="kld", DATA_COMPRESS="false"),
}  # fmt: skip

# Each is given to `gxnpuc -q` first, which writes its QUANT_FILE.
QUANTIZED = [
    *(config(core) for core in ("APUS", "FORNAX", "AQUILA")),
    LEGAL["FORNAX-cpu-softmax"],
    UNREPORTED["compiler-fault"][0],
]
