dataset-types: tensorflow.data.Dataset
carriers: >
  *.{make_initializable_iterator,make_initializer} tensorflow_datasets.as_numpy
  tensorflow.data.experimental.*
splits: tensorflow.data.Dataset.skip
composites: keras.layers.* keras.preprocessing.image.*
composite-types: keras.Model
# Sources that draw when they are called, and not when they are made.
random-layers: keras.layers.*

# Steps of a pipeline that trace a function.
traced-steps: >
  tensorflow.data.Dataset.{map*,flat_map,interleave,filter,scan,group_by_window}
  tensorflow.data.experimental.{map_and_batch*,parallel_interleave,group_by_window}
  ?.{map,flat_map,interleave}
# Other calls that trace a function into a graph of its own on TensorFlow 2.
traces: tensorflow.{cond,case,switch_case,while_loop,map_fn}
# Ops that have a stateless form with the same arguments.
stateless-ops: >
  tensorflow.random.{uniform,normal,truncated_normal,categorical,shuffle} tensorflow.nn.dropout
  tensorflow.image.random_{flip_left_right,flip_up_down,brightness,contrast,crop,hue,jpeg_quality,
  saturation} tensorflow.image.sample_distorted_bounding_box
# Datasets that draw. Their seed may be a tensor.
random-datasets: >
  tensorflow.data.* ?.shuffle
# Those that give the same draws in each pass on TensorFlow 2 too, unless `rerandomize_each_iteration`.
seeded-once: tensorflow.data.*.{sample_from_datasets,random,RandomDataset,rejection_resample}
# Strategies that run the input pipeline on another machine.
remote-input: tensorflow.distribute.{,experimental.}{TPU,ParameterServer}Strategy
graph-mode: tensorflow.disable_{eager_execution,v2_behavior} npu_device.compat.enable_v1

order-effects:
  sorts: >
    tensorflow.{sort,data.Dataset.list_files} tensorflow.{,io.}matching_files
    tensorflow.{train,io}.match_filenames_once
  aside: >
    keras.callbacks.* tensorflow.summary.* tensorflow.estimator.{EvalSpec,WarmStartSettings,RunConfig}
set-walkers: keras.layers.StringLookup
scalars:
  number: keras.datasets.*.load_data
  object: tensorflow.*{V,v}ariable{,s,s_to_restore,s_by_name}
# Types whose objects are hashed by their address.
object-types: keras.*
listings:
  list: tensorflow.gfile.{glob,listdir}
  tree: tensorflow.gfile.walk
file-readers: tensorflow.gfile.*File tensorflow.data.*
