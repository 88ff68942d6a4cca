# Input pipelines. Each framework lists its `dataset-types`.

# Calls that give a dataset, or something that holds one, besides those that are typed as a dataset.
carriers: >
  ?.{map,shuffle,batch,padded_batch,repeat,prefetch,cache,filter,take,skip,apply,interleave,
  flat_map,unbatch,shard,with_options,concatenate,zip,split} *.experimental_distribute_dataset
# Calls that are given a dataset and read no sample of it.
inspectors: >
  builtins.{len,print,type,isinstance,hasattr} logging.* *.{format,info,debug}
  *.{cardinality,get_next,get_next_as_optional,string_handle,from_structure,from_string_handle}
  *.get_output_{types,shapes,classes} *.{get_dataset_size,get_batch_size,get_repeat_count}
  *.{get_col_names,output_shapes,output_types,num_classes,reset}
# Calls that read a dataset once from its start.
dataset-readers: >
  *.{run,evaluate,predict,adapt,reduce,as_numpy_iterator,make_one_shot_iterator,get_single_element}
  *.create_{tuple,dict}_iterator
# Steps that part the training data from what is held out.
splits: ?.skip
# Calls that make one callable of several. A framework may also list `composite-types`.
composites: "*.__call__"
