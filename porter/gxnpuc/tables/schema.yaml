# What gxnpuc 1.6.7 reads from a config, as observed by compiling with it.

# Each core's name, and its other name.
cores: {GRUS: V150, LEO: V100, APUS: V120, FORNAX: V122, AQUILA: V180}

# Keys under the cores that read them. A later row replaces an earlier one for its cores.
#   type       flag, integer, text, list or mapping
#   of         What a list or a mapping holds: text, integer, number, list, range or dimensions
#   names      What its elements or keys name: `nodes` of the graph, or listed `inputs` or `outputs`
#   choices    The allowed values
#   between    The least and the greatest value; an open end is left out
#   also       A value that is allowed outside that range
#   required   The key must be there and not be empty. The value is an example
#   needs      The flag without which the key is neither required nor checked
#   excludes   A flag that may not be on together with this one
#   empty      gxnpuc accepts the key with no value
keys:
  GRUS LEO APUS FORNAX AQUILA:
    CORENAME:
      {type: text, required: GRUS, choices: GRUS LEO APUS FORNAX AQUILA V150 V100 V120 V122 V180}
    PB_FILE: {type: text}
    OUTPUT_FILE: {type: text, required: model.h}
    OUTPUT_TYPE: {type: text, choices: raw c_code}
    INPUT_OPS: {type: mapping, of: dimensions, names: nodes, required: "{input_x: [1, 784]}"}
    OUTPUT_OPS: {type: list, of: text, names: nodes, required: "[result]"}
    INPUT_DATA: {type: mapping, of: list, names: nodes, empty: yes}
    COMPRESS: {type: flag}
    DEBUG_INFO_ENABLE: {type: flag}
    LEGACY_SPACE_METHOD: {type: flag}
    C_CODE_PREFIX: {type: text}
    MODEL_INFO: {type: text, empty: yes}

  LEO:
    NPU_UNIT: {type: text, choices: NPU32 NPU64, required: NPU32}
    COMPRESS: {type: flag, required: "false"}
    COMPRESS_QUANT_BITS: {type: integer, between: 4 8, required: "8", needs: COMPRESS}
    COMPRESS_TYPE: {type: text, choices: LINEAR TRIANGLE GAUSSIAN}
    FLOAT16: {type: flag, excludes: COMPRESS}
    FLOAT16_EXP_BITS: {type: integer, between: 1 8, required: "5", needs: FLOAT16}
    QUANT_BLOCK_SIZE: {type: integer, between: 1, also: -1}
    SECURE: {type: flag}
    FIX_CACHE: {type: flag}
    ACT_FUNC_USE_NPU: {type: flag}
    MODEL_STORAGE: {type: text, choices: DDR SRAM, empty: yes}
    MEAN_SHRINK_OPS: {type: list, of: text, names: nodes}

  GRUS APUS FORNAX AQUILA:
    MODEL_FILE: {type: text}
    FRAMEWORK: {type: text, choices: TF PT}
    WEIGHT_MIN_MAX: {type: mapping, of: range, names: nodes}
    EXCLUDE_FUSE_BN_OPS: {type: list, of: text, names: nodes}

  GRUS LEO FORNAX AQUILA:
    CONV2D_COMPRESS: {type: flag}

  GRUS LEO:
    SPACE_OPTIMIZATION: {type: integer, between: 0 1}

  GRUS APUS FORNAX:
    MODEL_ENCRYPTED: {type: flag}
    USER_INPUT_NAMES: {type: list, of: text}
    USER_OUTPUT_NAMES: {type: list, of: text}
    INPUT_NCX_TO_NXC: {type: list, of: integer, names: inputs}

  GRUS AQUILA:
    FUSE_BN: {type: flag}
    DUMP_OPS_TIME: {type: flag}
    FP16_OUT_OPS: {type: list, of: text, names: outputs}
    DEBUG_TIME_OPS: {type: list, of: text, names: nodes}

  GRUS:
    NPU_UNIT: {type: text, choices: NPU32}
    FUSE_BIASADD: {type: flag}
    WEIGHT_CACHE_SIZE: {type: integer, between: 0}
    EXCLUDE_COMPRESS_OPS: {type: list, of: text, names: nodes}
    EXCLUDE_CONV2D_COMPRESS_OPS: {type: list, of: text, names: nodes}
    PRUNE_OPS_RATIO: {type: mapping, of: number, names: nodes}

  APUS FORNAX AQUILA:
    QUANT_FILE: {type: text, required: quant.yaml}
    IN_FEATS_FILE: {type: text, required: samples.txt}

  APUS FORNAX:
    STATE_OUT_OPS: {type: list, of: text, names: nodes, empty: yes}
    MAX_CACHE_SIZE: {type: integer, between: 0}
    USE_DATA_CACHE: {type: flag}

  APUS:
    SPLIT_CMD: {type: flag}

  FORNAX:
    SUPPORT_CPU_OP: {type: flag}
    STATE_8BIT: {type: flag}
    USE_CPU_FOR_CONV3X3: {type: flag}
    CUSTOM_SOFTMAX: {type: flag}
    EXCLUDE_COMPRESS_WEIGHT_OPS: {type: list, of: text, names: nodes}

  AQUILA:
    FRAMEWORK: {type: text, choices: TF}
    DATA_COMPRESS: {type: flag}
    BLOCK_QUANT: {type: flag}
    FP32_IN_OPS: {type: list, of: text, names: nodes}
    QUANT_METHOD: {type: text, choices: minmax kld aciq_mse aciq_fix}
