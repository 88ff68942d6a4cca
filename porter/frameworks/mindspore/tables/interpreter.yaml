# Additions to the sections of `analysis/tables`, which describes them.
never-local: mindspore

aliases:
  mindspore: mindspore.{common,seed,parameter,tensor,context,api}
  mindspore.initializer: mindspore.common.initializer
  mindspore.train: mindspore.train.{model,callback}
  mindspore.set_seed: mindspore.ops.set_seed
  mindspore.Model: mindspore.train.Model
  mindspore.amp: mindspore.train.amp
  mindspore.nn: >
    mindspore.nn.{layer,basic,conv,embedding,cell,wrap,cell_wrapper,loss_scale,optim,activation,
    combined,container,dense,normalization,rnns,rnn_cells,thor_layer,transformer,optimizer,ada_grad,
    adadelta,adafactor,adam,adamax,asgd,ftrl,lamb,lars,lazyadam,momentum,proximal_ada_grad,rmsprop,
    rprop,sgd}
  mindspore.ops: >
    mindspore.ops.{operations,functional,composite,function,nn_ops,random_ops,math_ops,nn_func,
    random_func,auto_generate}
  mindspore.dataset.audio: mindspore.dataset.audio.transforms
  mindspore.dataset: >
    mindspore.dataset.{engine,core,datasets,samplers,datasets_audio,datasets_standard_format,
    datasets_text,datasets_user_defined,datasets_vision}
  mindspore.dataset.vision: >
    mindspore.dataset.vision.{c_transforms,py_transforms,transforms}
    mindspore.dataset.transforms.vision
  mindspore.dataset.transforms: mindspore.dataset.transforms.{c_transforms,py_transforms,transforms}
  mindspore.communication: mindspore.communication.management

results:
  "?": mindspore.dataset.Dataset.{get_dataset_size,create_dict_iterator,create_tuple_iterator}
  mindspore.dataset.Dataset: >
    mindspore.dataset.*Dataset mindspore.dataset.Dataset.* mindspore.dataset.zip
    mindcv.{,data.}{create_dataset,create_loader}
  mindspore.Model: >
    mindspore.train.train_thor.ConvertModelUtils.convert_to_thor_model
    mindcv.{,utils.}create_trainer
  mindspore.nn.TrainOneStepCell: >
    mindspore.nn.TrainOneStepWithLossScaleCell mindspore.{amp.,train.,}build_train_network
    mindspore.nn.TrainOneStepCell.{set_train,set_grad,to_float,add_flags,add_flags_recursive}
    mindspore.boost.BoostTrainOneStep{,WithLossScale}Cell
  mindspore.nn.Optimizer: >
    mindspore.nn.{SGD,Momentum,Adam,AdamWeightDecay,Adagrad,Adadelta,AdaMax,AdaFactor,RMSProp,Lamb,
    LARS,FTRL,LazyAdam,ProximalAdagrad,ASGD,Rprop,AdamOffload,thor}
    mindspore.{experimental,mint}.optim.* mindcv.{,optim.}create_optimizer

attributes:
  mindspore.dataset.Dataset: mindspore.dataset.Dataset.[]

behaviour:
  wraps: >
    mindspore.{jit,ms_function,value_and_grad,grad,vmap} mindspore.ops.{value_and_grad,grad}
    mindspore.ops.GradOperation.__call__
protocol: construct step_begin step_end epoch_begin epoch_end
forward: construct

builds: mindspore.nn.* mindspore.dataset.*Dataset mindspore.Parameter
starters: TrainOneStepCell TrainOneStepWithLossScaleCell trainable_params
marks: TrainOneStep build_train_network value_and_grad GradOperation \.grad\( optimizer\(
