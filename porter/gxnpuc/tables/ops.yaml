# The TensorFlow ops that gxnpuc 1.6.7 compiles, under the cores that have them.
ops:
  GRUS LEO APUS FORNAX AQUILA: >
    Add AddV2 BatchMatMulV2 BiasAdd Concat ConcatV2 Const Conv2D DepthwiseConv2dNative ExpandDims
    Identity MatMul Mul Pack Placeholder Relu Reshape Sigmoid Split Squeeze StridedSlice Sub Sum
    Tanh Transpose
  GRUS LEO AQUILA: >
    Abs AvgPool BatchToSpaceND Div Exp Log MaxPool Mean Neg Pad Pow RealDiv Reciprocal Relu6 Rsqrt
    Slice SpaceToBatchND Sqrt Square SquaredDifference
  GRUS LEO FORNAX AQUILA: Selu Shape
  GRUS AQUILA: FusedBatchNorm{,V2,V3}
  LEO AQUILA: Conv2DBackpropInput Max Maximum Min Minimum
  LEO FORNAX AQUILA: Softmax
  LEO FORNAX: LogSoftmax
  LEO: >
    AddN All Any Assert BatchMatMul Cast Enter Equal Exit Fill FloorDiv FloorMod Gather GatherV2
    GreaterEqual Less LessEqual ListDiff Logical{And,Not,Or,Xor} LoopCond Merge NextIteration Print
    Prod Range Rank ReverseV2 Select StopGradient Switch TensorArray{,Gather,Read,Scatter,Size,Write}V3
    Tile Unpack

# Ops that a core has only while a flag is on.
flagged:
  FORNAX: {Softmax: SUPPORT_CPU_OP}

# Taken out of the graph before it is compiled.
removed: CheckNumerics

# Ops that cannot be worked out ahead, although no input leads to them.
random: Random* TruncatedNormal ParameterizedTruncatedNormal Multinomial

# Cores that compile every node in the file. The others keep what the outputs need, and work out
# whatever depends on constants alone.
whole-graph: LEO

# What to do about a missing op, where more can be said than to replace it.
advice:
  Softmax LogSoftmax ArgMax ArgMin TopKV2: "end the model at `{operand}`, and do this on the CPU"
  Random*: export the graph without dropout or other random ops
  Switch Merge: export the graph without `tf.cond`, with `training=False`
  LeakyRelu: write it as `relu(x) - alpha * relu(-x)`
  StopGradient: leave it out of the exported graph

# The largest sizes that a core takes.
limits:
  GRUS AQUILA: {matmul-rows: 255, pool-window: 15}
  GRUS LEO AQUILA: {kernel: 15}
  GRUS: {one-channel-kernel: 11, one-channel-area: 49}
  AQUILA: {one-channel-kernel: 7}
  APUS FORNAX: {convolution-batch: 1}

# Orders of axes that a core cannot transpose to, unless some axes are of one size, or of size 1.
transposes:
  GRUS: 210 0321 1032 1320 2013 2031 2103 2130 2310 3021 3102 3120 3201 3210

# Ops whose weights must have a range, while the flag `by` is on and `except` does not list them.
compressed:
  GRUS:
    MatMul: {by: COMPRESS, except: EXCLUDE_COMPRESS_OPS}
    Conv2D: {by: CONV2D_COMPRESS, except: EXCLUDE_CONV2D_COMPRESS_OPS}

# Ops whose result has the shape of their operands, broadcast together.
elementwise: >
  Abs Add AddV2 BiasAdd Cast Div Exp Identity Log LogSoftmax Maximum Minimum Mul Neg Pow RealDiv
  Reciprocal Relu Relu6 Rsqrt Selu Sigmoid Softmax Sqrt Square SquaredDifference StopGradient Sub Tanh
