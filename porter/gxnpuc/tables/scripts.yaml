# Calls that write out a graph, or freeze one.
exports: >
  tensorflow.{train,io,graph_io}.write_graph
  tensorflow.{graph_util,graph_util_impl}.convert_variables_to_constants
  tensorflow.tools.freeze_graph.freeze_graph{,_with_def_protos}
  tensorflow.saved_model.{simple_save,Builder,builder.SavedModelBuilder}
  tensorflow.train.export_meta_graph
  *.graph_def.SerializeToString *.as_graph_def.SerializeToString

# Calls that keep a model for another script to export.
saves: tensorflow.train.Saver keras.Model.save keras.models.save_model

# Inputs, with the position of `name`.
inputs:
  2: tensorflow.placeholder keras.Input keras.layers.{Input,InputLayer}
  4: keras.backend.placeholder

# Other calls that are often given `name` by position.
named:
  1: tensorflow.{identity,sigmoid,tanh} tensorflow.nn.{relu,sigmoid,tanh}
  2: tensorflow.{add,multiply,reshape,placeholder_with_default} tensorflow.nn.softmax
  3: tensorflow.nn.{bias_add,xw_plus_b}

# Calls whose first argument becomes a prefix of the names under them.
scopes: tensorflow.{name_scope,variable_scope} keras.backend.name_scope

# Calls that apply a model's weights. Labels pass through none of them.
layers: >
  tensorflow.{matmul,linalg.matmul,tensordot}
  tensorflow.nn.{conv1d,conv2d,depthwise_conv2d,separable_conv2d,xw_plus_b,dynamic_rnn,static_rnn}
  tensorflow.layers.{dense,conv1d,conv2d,separable_conv2d,Dense*,Conv*}
  {slim,tensorflow.contrib.layers}.{fully_connected,conv2d,separable_conv2d}
  keras.layers.{Dense*,Conv*,DepthwiseConv*,SeparableConv*,LSTM*,GRU*}

# Calls whose results are of training, and are no outputs of the model.
losses: >
  tensorflow.losses.* keras.losses.* tensorflow.summary.* tensorflow.train.* tensorflow.nn.l2_loss
  tensorflow.nn.*_with_logits tensorflow.nn.*_with_logits_v2

# Calls whose `name` names a node, unless they are among `not-ops`.
ops: tensorflow.* keras.* slim.*
not-ops: >
  tensorflow.{Variable,get_variable,name_scope,variable_scope,import_graph_def,Session*}
  tensorflow.{train,io,graph_io,summary}.* keras.{Model*,Sequential*,optimizers.*}

# Calls whose `name` only starts the names of their nodes, as in `fc/BiasAdd`.
prefixing: tensorflow.layers.* tensorflow.contrib.layers.* keras.layers.* slim.*

# Calls that give a graph's inputs and outputs names of their own.
renaming: tensorflow.convert_to_constants.convert_variables_to_constants_v2
