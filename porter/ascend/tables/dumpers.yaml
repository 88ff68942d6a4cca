# Dumpers that users attach themselves. The objects do nothing until they are handed to something.
objects: >
  tensorflow.debug.{LocalCLIDebugHook,DumpingDebugHook,TensorBoardDebugHook,*WrapperSession}
  precision_tool.*.{estimator_dump,sess_dump,estimator_dump_config}
  precision_tool.{estimator_dump,sess_dump,estimator_dump_config}
calls: >
  tfdbg_ascend.* precision_tool.* tensorflow.debugging.experimental.enable_dump_debug_info
  tensorflow.debug.watch_graph mindspore.ops.{TensorDump,tensordump} mindspore.set_dump
variables: MINDSPORE_DUMP_CONFIG

tfdbg-functions: enable disable set_dump_path get_dump_path get_dump_switch

tensor-dumps: mindspore.ops.{TensorDump.__call__,tensordump}
waits: time.sleep mindspore.{hal,runtime}.synchronize mindspore.*._pynative_executor.sync
wait-variables: MS_DUMP_WAIT_TIME
