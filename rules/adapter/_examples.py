"""The scripts around the lines that the rules' examples are about."""

PORTED = "from npu_bridge.npu_init import *\n\n%s\n"
OPTION = """
def tune(custom_op):
    custom_op.name = "NpuOptimizer"
    custom_op.parameter_map%s
"""
