# Random sources of TensorFlow and Keras. The keys of a row are described in `sources.py`.
# An argument whose position differs between versions is given by its keyword alone.

# Shuffles
- kind: shuffle
  draws: tensorflow
  apis: tensorflow.data.Dataset.shuffle
  seed: seed@1
  off-at-one: buffer_size@0
# Unlike a generator's `shuffle`, a dataset's gives a result.
- kind: shuffle
  draws: tensorflow
  apis: "?.shuffle"
  seed: seed@1
  off-at-one: buffer_size@0
  default: off
  result: used
- kind: shuffle
  draws: tensorflow
  seeded:
    seed@1: tensorflow.random.shuffle
    seed@2: >
      tensorflow.data.experimental.{shuffle_and_repeat,sample_from_datasets}
      tensorflow.data.Dataset.sample_from_datasets
    seed: >
      tensorflow.train.{,maybe_}shuffle_batch{,_join} tensorflow.{,io.,queue.}RandomShuffleQueue
      tensorflow.data.{experimental,Dataset}.rejection_resample
      tensorflow.contrib.training.{resample_at_rate,weighted_resample}
- kind: shuffle
  draws: tensorflow
  switch: shuffle
  seeded:
    shuffle_seed: tensorflow.data.experimental.{make_csv_dataset,make_batched_features_dataset}
    seed: >
      tensorflow.train.input_producer slim.parallel_reader.parallel_read
      slim.dataset_data_provider.DatasetDataProvider
- kind: shuffle
  draws: tensorflow
  apis: tensorflow.train.{range,slice,string}_input_producer
  seed: seed@3
  switch: shuffle@2
- kind: shuffle
  draws: tensorflow
  apis: tensorflow.data.Dataset.list_files
  seed: seed@2
  switch: shuffle@1
  none: on
- {kind: shuffle, draws: tensorflow, apis: tensorflow.data.experimental.read_batch_features, switch: randomize_input@5}
- kind: shuffle
  draws: keras
  apis: keras.Model.fit
  switch: shuffle@8
  not-on: tensorflow.data.Dataset generator keras.utils.Sequence
- {kind: shuffle, draws: python, apis: keras.Model.fit, switch: shuffle@8, only-on: keras.utils.Sequence}
- kind: shuffle
  draws: python
  apis: keras.Model.fit_generator ?.fit_generator
  switch: shuffle
  not-on: tensorflow.data.Dataset generator
- kind: shuffle
  draws: numpy
  apis: keras.preprocessing.image.ImageDataGenerator.flow
  seed: seed@5
  switch: shuffle@3
- kind: shuffle
  draws: numpy
  switch: shuffle
  seed: seed
  apis: >
    keras.preprocessing.image.ImageDataGenerator.flow_from_{directory,dataframe}
    keras.preprocessing.image.DirectoryIterator ?.flow_from_{directory,dataframe}
    keras.utils.{image,text,audio}_dataset_from_directory
- kind: shuffle
  draws: numpy
  switch: shuffle
  default: off
  seeded:
    seed: keras.utils.timeseries_dataset_from_array keras.preprocessing.image.NumpyArrayIterator
    "": keras.preprocessing.sequence.TimeseriesGenerator tensorlayer.iterate.minibatches
- {kind: shuffle, draws: python, apis: keras.utils.split_dataset, seed: seed@4, switch: shuffle@3, default: off}
- {kind: shuffle, draws: python, apis: keras.utils.OrderedEnqueuer, switch: shuffle@2, default: off}
- {kind: shuffle, draws: numpy, apis: "?.next_batch", switch: shuffle@2}
- {kind: shuffle, draws: numpy, apis: "tflearn.data_utils.shuffle tensorlayer.utils.fit"}
- {kind: shuffle, draws: numpy, apis: tflearn.DNN.fit, switch: shuffle, none: on}
- {kind: shuffle, draws: keras, apis: "keras.wrappers.scikit_learn.Keras{Classifier,Regressor}"}
- {kind: shuffle, draws: keras, apis: "scikeras.{,wrappers.}Keras{Classifier,Regressor}", seed: random_state}
- kind: sampling
  draws: python
  apis: "{keras_tuner,kerastuner}.{,tuners.}{RandomSearch,Hyperband,BayesianOptimization}"
  seed: seed

# Initializers
- kind: initializer
  draws: tensorflow
  lazy: yes
  seeded:
    seed@0: tensorflow.glorot_{normal,uniform}_initializer
    seed@1: >
      tensorflow.{orthogonal,uniform_unit_scaling}_initializer tensorflow.initializers.uniform_unit_scaling
      {slim,tensorflow.contrib.layers}.xavier_initializer{,_conv2d}
    seed@2: tensorflow.{random_normal,random_uniform,truncated_normal}_initializer
    seed@3: "{tensorflow,slim,tensorflow.contrib.layers}.variance_scaling_initializer"
    seed: >
      tensorflow.{RandomNormal,RandomUniform,TruncatedNormal,VarianceScaling,Orthogonal,GlorotNormal,
      GlorotUniform} tensorflow.contrib.framework.convolutional_{delta_orthogonal,orthogonal_1d,
      orthogonal_2d,orthogonal_3d} tflearn.initializations.{uniform,uniform_scaling,normal,
      truncated_normal,xavier,variance_scaling}
- kind: initializer
  draws: tensorflow
  draws-since-2: keras
  lazy: yes
  seeded:
    seed@0: tensorflow.initializers.{glorot,he,lecun}_{normal,uniform}
    seed@1: tensorflow.initializers.orthogonal
    seed@2: tensorflow.initializers.{random_normal,random_uniform,truncated_normal}
    seed@3: tensorflow.initializers.variance_scaling
- kind: initializer
  draws: keras
  seeded:
    seed@0: >
      keras.initializers.{glorot,he,lecun}_{normal,uniform}
      {keras,tensorflow}.initializers.{Glorot,He,Lecun}{Normal,Uniform}
    seed@1: "keras.initializers.orthogonal {keras,tensorflow}.initializers.Orthogonal{,Initializer}"
    seed@2: >
      keras.initializers.{random_normal,random_uniform,truncated_normal,normal,uniform}
      {keras,tensorflow}.initializers.{RandomNormal,RandomUniform,TruncatedNormal}
    seed@3: "keras.initializers.variance_scaling {keras,tensorflow}.initializers.VarianceScaling"
- {kind: initializer, draws: numpy, apis: "keras.backend.random_{normal,uniform}_variable", seed: seed@5}

# Variables and layers of TensorFlow 1. Without a shape, a variable exists or is given its value.
- kind: initializer
  draws: tensorflow
  apis: tensorflow.get_{,local_}variable
  initializers: initializer@3
  switch: shape@1
  default: off
  inherits: variable_scope
- kind: initializer
  draws: tensorflow
  apis: "{slim,tensorflow.contrib.framework}.{,model_}variable"
  initializers: initializer@3
  switch: shape@1
  default: off
  inherits: arg_scope variable_scope
- kind: initializer
  draws: tensorflow
  inherits: variable_scope
  initialized:
    kernel_initializer: >
      tensorflow.layers.{dense,Dense} tensorflow.layers.conv{1d,2d,3d,2d_transpose,3d_transpose}
      tensorflow.layers.Conv{1D,2D,3D,2DTranspose,3DTranspose} tensorflow.nn.rnn_cell.{,Indy}GRUCell
      tensorflow.nn.rnn_cell.IndyLSTMCell tensorflow.contrib.cudnn_rnn.Cudnn{LSTM,GRU,RNNRelu,RNNTanh,
      CompatibleGRUCell}
    depthwise_initializer pointwise_initializer: >
      tensorflow.layers.{separable_conv1d,separable_conv2d,SeparableConv1D,SeparableConv2D}
    initializer: >
      tensorflow.nn.rnn_cell.{LSTM,BasicLSTM,BasicRNN,LSTMBlock,LSTMBlockFused,GRUBlock,NAS,SRU,UGRNN,
      GLSTM,IndRNN,LayerNormBasicLSTM,LayerNormLSTM,CoupledInputForgetGateLSTM,PhasedLSTM,GridLSTM,
      ConvLSTM,Conv1DLSTM,Conv2DLSTM,Conv3DLSTM,IntersectionRNN,WeightNormLSTM}Cell
      tensorflow.nn.rnn_cell.{GRUBlockCellV2,AttentionCellWrapper,EmbeddingWrapper,
      InputProjectionWrapper,OutputProjectionWrapper} tensorflow.contrib.cudnn_rnn.CudnnCompatibleLSTMCell
      tensorflow.contrib.seq2seq.{Bahdanau,Luong}{,Monotonic}Attention
      {slim,tensorflow.contrib.layers}.{embed_sequence,bow_encoder} tensorflow.layers.Layer.add_{weight,variable}
      tensorflow.contrib.legacy_seq2seq.*_seq2seq npu_bridge.npu_dynamic_rnn.Dynamic{RNN,GRUV2,AUGRU}
- {kind: initializer, draws: tensorflow, apis: tensorflow.contrib.crf.crf_log_likelihood, unless: transition_params@3}
- kind: initializer
  draws: tensorflow
  apis: >
    {slim,tensorflow.contrib.layers}.{conv,convolution}{1d,2d,3d,2d_transpose,3d_transpose,2d_in_plane}
    {slim,tensorflow.contrib.layers}.{convolution,separable_conv2d,separable_convolution2d,
    fully_connected,linear,relu,relu6,elu}
  initializers: weights_initializer
  inherits: arg_scope
- kind: initializer
  draws: tensorflow
  apis: >
    tensorflow.feature_column.input_layer keras.layers.DenseFeatures
    {keras.experimental,tensorflow.contrib.feature_column}.{SequenceFeatures,sequence_input_layer}
    tensorflow.contrib.layers.input_from_feature_columns
  fed-by: "*.{embedding_column,shared_embedding_columns,shared_embeddings}"
- kind: initializer
  draws: tensorflow
  apis: >
    slim.nets.{alexnet.alexnet_v2,overfeat.overfeat} slim.nets.vgg.vgg_{a,16,19}
    slim.nets.inception.inception_v{1,2,3}{,_base} slim.nets.resnet_v1.resnet_v1{,_50,_101,_152,_200}
    slim.nets.resnet_v2.resnet_v2{,_50,_101,_152,_200}
    tflearn.{fully_connected,conv_1d,conv_2d,conv_3d,conv_2d_transpose,highway,highway_conv_2d,
    residual_block,residual_bottleneck,lstm,gru,simple_rnn,bidirectional_rnn,embedding,
    batch_normalization} tensorlayer.layers.{Dense,DenseLayer,Conv1d,Conv2d,Conv2dLayer,Conv3dLayer,
    DeConv2d,DeConv2dLayer,DepthwiseConv2d,BatchNorm,BatchNorm2d,BatchNormLayer,Embedding,
    EmbeddingInputlayer,RNNLayer,BiRNNLayer,DynamicRNNLayer}

# Layers of Keras
- kind: initializer
  draws: keras
  unless: weights
  initialized:
    kernel_initializer: >
      keras.layers.{Dense,EinsumDense,TernaryDense,MultiHeadAttention,GroupQueryAttention,
      GroupedQueryAttention,LocallyConnected1D,LocallyConnected2D,RandomFourierFeatures,Deconv2D,
      Deconv3D,Deconvolution2D,Deconvolution3D,AtrousConvolution1D,AtrousConvolution2D}
      keras.layers.{Conv,Convolution}{1,2,3}D{,Transpose}
      tensorflow_addons.layers.{MultiHeadAttention,NoisyDense}
    kernel_initializer recurrent_initializer: >
      keras.layers.{LSTM,GRU,SimpleRNN}{,Cell} keras.layers.{CuDNNLSTM,CuDNNGRU}
      keras.layers.ConvLSTM{1,2,3}D keras.experimental.PeepholeLSTMCell
      tensorflow_addons.rnn.{LayerNormLSTM,LayerNormSimpleRNN,PeepholeLSTM,NAS,ESN}Cell
    depthwise_initializer pointwise_initializer: keras.layers.Separable{Conv,Convolution}{1,2}D
    depthwise_initializer: keras.layers.DepthwiseConv{1,2}D
    embeddings_initializer: keras.layers.{,Reversible}Embedding
    chain_initializer: tensorflow_addons.layers.CRF keras_contrib.layers.CRF
- {kind: initializer, draws: keras, apis: "keras.*.add_{weight,variable} ?.add_weight", initializers: initializer}
# These start from constants unless they are told otherwise.
- kind: initializer
  draws: keras
  default: off
  initialized:
    alpha_initializer@0: keras.layers.PReLU
    gamma_initializer beta_initializer: keras.layers.{Batch,Layer,Group}Normalization
- kind: initializer
  draws: keras
  apis: >
    keras.models.{clone_model,model_from_json,model_from_yaml,model_from_config}
    keras.{Model,Sequential}.from_config keras.layers.AdditiveAttention
    tensorflow_addons.layers.SpectralNormalization tensorflow_addons.seq2seq.{Bahdanau,Luong}Attention
- kind: initializer
  draws: keras
  apis: >
    keras.applications.{,efficientnet.,efficientnet_v2.}EfficientNet* keras.applications.*
  when-none: weights

# Dropout and noise
- kind: dropout
  draws: tensorflow
  apis: tensorflow.nn.dropout
  seed: seed@3
  switch: rate
  off-at-one: keep_prob@1
- kind: dropout
  draws: tensorflow
  apis: >
    npu_bridge.npu_ops.dropout npu_bridge.{npu_ops,npu_aicore_ops}.dropout_v{3,4} tflearn.dropout
    tensorflow.contrib.nn.alpha_dropout
  seed: seed
  off-at-one: keep_prob@1
- kind: dropout
  draws: tensorflow
  apis: tensorflow.layers.dropout
  seed: seed@3
  switch: rate@1
  needs: training@4
- {kind: dropout, draws: tensorflow, apis: tensorflow.layers.Dropout, seed: seed@2, switch: rate@0}
- kind: dropout
  draws: tensorflow
  apis: "{slim,tensorflow.contrib.layers}.dropout"
  seed: seed@6
  off-at-one: keep_prob@1
  mode: is_training@3
  inherits: arg_scope
- kind: dropout
  draws: tensorflow
  apis: tensorflow.nn.rnn_cell.DropoutWrapper tensorflow.nn.RNNCellDropoutWrapper
  seed: seed
  off-at-one: input_keep_prob@1 output_keep_prob@2 state_keep_prob@3
  default: off
- kind: dropout
  draws: tensorflow
  apis: tensorflow.nn.rnn_cell.LayerNormBasicLSTMCell
  seed: dropout_prob_seed@8
  off-at-one: dropout_keep_prob@7
  default: off
- kind: dropout
  draws: tensorflow
  apis: tensorflow.contrib.cudnn_rnn.Cudnn{LSTM,GRU,RNNRelu,RNNTanh}
  seed: seed@5
  switch: dropout@4
  default: off
- {kind: dropout, draws: tensorflow, apis: "tensorlayer.layers.{Dropout,DropconnectDense,GaussianNoise}{,Layer}", seed: seed}
- kind: dropout
  draws: keras
  switch: rate@0
  seeded:
    seed@2: keras.layers.{,Alpha}Dropout
    seed: keras.layers.SpatialDropout{1,2,3}D
- {kind: dropout, draws: keras, apis: keras.layers.GaussianDropout, seed: seed@1, switch: rate@0}
- {kind: dropout, draws: keras, apis: keras.layers.GaussianNoise, seed: seed@1, switch: stddev@0}
- {kind: dropout, draws: numpy, apis: keras.backend.dropout, seed: seed@3, switch: level@1}
- {kind: dropout, draws: python, apis: keras.random.dropout, seed: seed@3, switch: rate@1}
- kind: dropout
  draws: keras
  apis: keras.layers.{LSTM,GRU,SimpleRNN}{,Cell} keras.layers.ConvLSTM{1,2,3}D
  seed: seed
  switch: dropout recurrent_dropout
  default: off
- kind: dropout
  draws: keras
  apis: >
    keras.layers.{,Additive,MultiHead,GroupQuery,GroupedQuery}Attention
    tensorflow_addons.layers.MultiHeadAttention
  seed: seed
  switch: dropout
  default: off
- kind: dropout
  draws: keras
  apis: keras.applications.{,efficientnet.,efficientnet_v2.}EfficientNet*
- {kind: dropout, draws: tensorflow, apis: "tensorflow_addons.layers.{StochasticDepth,NoisyDense}"}

# Augmentation
- kind: augmentation
  draws: tensorflow
  seeded:
    seed@1: tensorflow.image.random_flip_{left_right,up_down}
    seed@2: tensorflow.image.random_{brightness,crop,hue}
    seed@3: tensorflow.image.random_{contrast,jpeg_quality,saturation}
    seed: tensorflow_addons.image.{random_cutout,random_hsv_in_yiq} tensorflow.contrib.image.random_hsv_in_yiq
- kind: augmentation
  draws: keras
  apis: >
    keras.layers.Random{Brightness,ColorDegeneration,ColorJitter,Contrast,Crop,ElasticTransform,Erasing,
    Flip,GaussianBlur,Grayscale,Height,Hue,Invert,Perspective,Posterization,Rotation,Saturation,
    Sharpness,Shear,Translation,Width,Zoom} keras.layers.{AugMix,CutMix,MixUp,Mosaic,RandAugment,
    Solarization} keras_cv.layers.{Random*,RandAugment,CutMix,MixUp,AugMix}
  seed: seed
- kind: augmentation
  draws: numpy
  apis: >
    keras.preprocessing.image.ImageDataGenerator.{flow,flow_from_directory,flow_from_dataframe,
    random_transform,get_random_transform}
  seed: seed
  switch: >
    self.rotation_range self.width_shift_range self.height_shift_range self.brightness_range
    self.shear_range self.zoom_range self.channel_shift_range self.horizontal_flip self.vertical_flip
  default: off
- kind: augmentation
  draws: numpy
  apis: keras.preprocessing.image.ImageDataGenerator.fit
  seed: seed@3
  switch: augment@1
  default: off
- kind: augmentation
  draws: numpy
  apis: keras.preprocessing.image.random_{rotation,shift,shear,zoom,channel_shift,brightness}
- {kind: augmentation, draws: numpy, apis: tensorlayer.prepro.*, switch: is_random, default: off}
- {kind: augmentation, draws: python, apis: tflearn.ImageAugmentation.add_random_*}
# These ignore the graph's seed.
- kind: augmentation
  draws: ""
  apis: tensorflow.image.sample_distorted_bounding_box
  seed: seed@2
  no-seed: "0"
- {kind: sampling, draws: "", apis: "tensorflow.nn.fractional_{avg,max}_pool"}

# Sampling
- kind: sampling
  draws: tensorflow
  seeded:
    seed@4: tensorflow.random.{uniform,normal,truncated_normal,gamma}
    seed@3: tensorflow.random.poisson
    seed@0: tensorflow.data.{Dataset.random,experimental.RandomDataset}
    seed: >
      tensorflow.random.categorical tensorflow.nn.sampled_softmax_loss
      tensorflow.{nn,random}.{uniform,log_uniform,learned_unigram,fixed_unigram}_candidate_sampler
      tensorflow.contrib.seq2seq.{SampleEmbedding,ScheduledEmbeddingTraining,ScheduledOutputTraining}Helper
      tensorflow.{,contrib.}distributions.*.sample tensorflow_probability.*.sample
    "": >
      tensorflow.experimental.numpy.random.{rand,randn,randint,random,uniform,poisson,standard_normal}
      tensorflow_probability.layers.*{Flipout,Reparameterization,Variational}
- {kind: sampling, draws: tensorflow, apis: tensorflow.nn.nce_loss, unless: sampled_values@7}
- kind: sampling
  draws: numpy
  seeded:
    seed@3: keras.backend.random_{binomial,bernoulli}
    seed@4: keras.backend.{random_normal,random_uniform,truncated_normal}
- kind: sampling
  draws: python
  seeded:
    seed@2: keras.random.shuffle
    seed@3: keras.random.{categorical,gamma}
    seed@4: keras.random.{beta,binomial,normal,randint,truncated_normal,uniform}
    "": keras.preprocessing.sequence.skipgrams
