# MindSpore's random sources. The keys of a row are described in `sources.py`.

# Datasets, by the positions of their arguments. One that is given a sampler leaves the order to it.
- kind: shuffle
  draws: mindspore.dataset
  apis: >
    mindspore.dataset.{CMUArctic,Cifar10,Cifar100,FashionMnist,GTZAN,IMDB,KMnist,LibriTTS,Mnist,
    Manifest,NumpySlices,STL10,SVHN,SpeechCommands}Dataset
  switch: shuffle@4
  none: on
  unless: sampler@5
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.GeneratorDataset
  switch: shuffle@6
  none: on
  unless: sampler@7
  indexed: source@0
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.CelebADataset
  switch: shuffle@2
  none: on
  unless: sampler@4
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{ImageFolder,LJSpeech,Semeion,YesNo}Dataset
  switch: shuffle@3
  none: on
  unless: sampler@4
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{Caltech256,SBU,SUN397}Dataset
  switch: shuffle@3
  none: on
  unless: sampler@5
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.MindDataset
  switch: shuffle@3
  none: on
  unless: sampler@6
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{Caltech101,Flickr,Food101,KITTI,Omniglot,RenderedSST2,WIDERFace}Dataset
  switch: shuffle@4
  none: on
  unless: sampler@6
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{EMnist,PhotoTour,QMnist}Dataset
  switch: shuffle@5
  none: on
  unless: sampler@6
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{Coco,Flowers102,LSUN,SB}Dataset
  switch: shuffle@5
  none: on
  unless: sampler@7
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{FakeImage,Places365,Tedlium}Dataset
  switch: shuffle@6
  none: on
  unless: sampler@7
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{Cityscapes,DIV2K,LFW,VOC}Dataset
  switch: shuffle@6
  none: on
  unless: sampler@8
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{CoNLL2000,EnWik9,SogouNews,TextFile,UDPOS,YelpReview}Dataset
  switch: shuffle@3
  none: on
- kind: shuffle
  draws: mindspore.dataset
  apis: >
    mindspore.dataset.{AGNews,AmazonReview,DBpedia,IWSLT2017,PennTreebank,SQuAD,SST2,USPS,WikiText,
    YahooAnswers}Dataset
  switch: shuffle@4
  none: on
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{CLUE,Multi30k,TFRecord}Dataset
  switch: shuffle@5
  none: on
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.{CSV,IWSLT2016,OBSMind}Dataset
  switch: shuffle@6
  none: on
- kind: shuffle
  draws: mindspore.dataset
  apis: >
    mindspore.dataset.Dataset.shuffle mindspore.dataset.{Random,SubsetRandom,WeightedRandom}Sampler
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.Dataset.split
  switch: randomize@1
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.DistributedSampler
  switch: shuffle@2
- kind: shuffle
  draws: mindspore.dataset
  apis: mindspore.dataset.PKSampler
  switch: shuffle@2
  default: off
- kind: shuffle
  draws: mindspore.dataset
  apis: mindcv.{,data.,data.dataset_factory.}create_dataset
  switch: shuffle@3
- kind: shuffle
  draws: mindspore.dataset
  apis: mindvision.{,classification.}dataset.{Mnist,FashionMnist,Cifar10,Cifar100,ImageNet}
  switch: shuffle
  none: on
- kind: sampling
  draws: mindspore.dataset
  apis: mindspore.dataset.RandomDataset

# Augmentation.
- kind: augmentation
  draws: mindspore.dataset
  apis: >
    mindspore.dataset.{vision,transforms}.Random* mindspore.dataset.vision.{AutoAugment,
    BoundingBoxAugment,CutMixBatch,CutOut,Cutout,MixUp,MixUpBatch,RandAugment,TrivialAugmentWide,
    UniformAugment} mindspore.dataset.audio.{FrequencyMasking,TimeMasking,MaskAlongAxisIID,
    GriffinLim,Dither}
- kind: augmentation
  draws: mindspore.dataset
  apis: mindcv.{,data.,data.transforms_factory.}create_transforms
  switch: is_training@2
  default: off

# Initial weights. `Dense` draws its bias too, and a convolution has none by default.
- kind: initializer
  draws: mindspore.initializer
  apis: >
    mindspore.initializer.{Normal,TruncatedNormal,Uniform,HeNormal,HeUniform,XavierNormal,
    XavierUniform,Orthogonal,Sparse,VarianceScaling}
  lazy: true
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.initializer.initializer
  initializers: init@0
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.Dense
  initializers: weight_init@2 bias_init@3
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{DenseBnAct,DenseThor}
  initializers: weight_init@2
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{BiDense,Linear} mindspore.mint.nn.Linear
  initializers: weight_init@3 bias_init@4
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{Conv1d,Conv2d,Conv3d,Conv1dTranspose,Conv2dBnAct,Conv2dThor}
  initializers: weight_init@9
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{Conv2dTranspose,Conv3dTranspose}
  initializers: weight_init@10
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{Embedding,EmbeddingThor}
  initializers: embedding_table@3
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{EmbeddingLookup,EmbeddingLookupThor}
  initializers: param_init@2
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.MultiFieldEmbeddingLookup
  initializers: param_init@3
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.nn.{BatchNorm1d,BatchNorm2d,BatchNorm3d,GroupNorm,InstanceNorm2d}
  default: off
  initializers: gamma_init@4
- kind: initializer
  draws: mindspore.initializer
  apis: mindspore.mint.nn.Embedding
  unless: _weight@7
- kind: initializer
  draws: mindspore.initializer
  apis: >
    mindspore.nn.{RNN,GRU,LSTM,RNNCell,GRUCell,LSTMCell,MultiheadAttention,Transformer,
    TransformerEncoderLayer,TransformerDecoderLayer} mindspore.mint.nn.Conv{1d,2d,3d}
    mindspore.nn.probability.bnn_layers.{ConvReparam,DenseReparam,DenseLocalReparam}

# Model factories. Pretrained weights may leave the head random.
- kind: initializer
  draws: mindspore.initializer
  apis: mindcv.{,models.,models.model_factory.}create_model mindvision.classification.models.*

# Dropout.
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.Dropout
  switch: p@1
  none: on
  off-at-one: keep_prob@0
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.ops.dropout
  switch: p@1
  mode: training@2
  seed: seed@3
  no-seed: "0"
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.{GRU,LSTM}
  switch: dropout@5
  default: off
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.RNN
  switch: dropout
  default: off
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.MultiheadAttention
  switch: dropout@2
  default: off
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.Transformer{Encoder,Decoder}Layer
  switch: dropout@3
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.Transformer
  switch: dropout@5
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindcv.{,models.,models.model_factory.}create_model
  switch: drop_rate drop_path_rate
  default: off
  racy: true
- kind: dropout
  draws: mindspore
  apis: mindspore.nn.Dropout{1d,2d,3d}
  switch: p@0
- kind: dropout
  draws: mindspore
  apis: mindspore.ops.dropout{1d,2d,3d}
  switch: p@1
  mode: training@2
- kind: dropout
  draws: mindspore
  apis: mindspore.ops.Dropout{2D,3D}
  off-at-one: keep_prob@0
- kind: dropout
  draws: numpy
  apis: mindspore.nn.RReLU mindspore.ops.rrelu
- kind: dropout
  draws: mindspore.mint
  apis: mindspore.mint.nn.{Dropout,Dropout2d}
  switch: p@0
- kind: dropout
  draws: mindspore.mint
  apis: mindspore.mint.nn.functional.{dropout,dropout2d}
  switch: p@1
  mode: training@2

# Functions that follow `set_seed`.
- kind: shuffle
  draws: mindspore
  apis: mindspore.ops.shuffle
  seed: seed@1
  no-seed: "0"
- kind: sampling
  draws: mindspore
  apis: mindspore.ops.{standard_normal,standard_laplace}
  seed: seed@1
  no-seed: "0"
- kind: sampling
  draws: mindspore
  apis: mindspore.ops.{choice_with_mask,poisson,random_gamma,random_poisson}
  seed: seed@2
  no-seed: "0"
- kind: sampling
  draws: mindspore
  apis: mindspore.ops.{gamma,laplace,multinomial,normal,randint,randint_like,uniform}
  seed: seed@3
  no-seed: "0"
- kind: sampling
  draws: mindspore
  apis: >
    mindspore.ops.{rand,randn,rand_like,randn_like,gumbel_softmax} mindspore.Tensor.multinomial
    mindspore.numpy.{rand,randn,randint} mindspore.nn.probability.distribution.*.sample
    mindspore.nn.probability.dpn.{VAE,ConditionalVAE}
    mindspore.nn.probability.bnn_layers.{ConvReparam,DenseReparam,DenseLocalReparam}
  seed: seed
  no-seed: "0"
- kind: sampling
  draws: mindspore.mint
  apis: >
    mindspore.mint.{bernoulli,multinomial,normal,rand,rand_like,randint,randint_like,randn,
    randn_like,randperm} mindspore.Tensor.{bernoulli_,normal_,random_,uniform,uniform_}
  unless: generator

# What ignores every global seed.
- kind: dropout
  draws: ""
  apis: mindspore.ops.Dropout
  off-at-one: keep_prob@0
  own-seed: Seed0@1 Seed1@2
  racy: true
- kind: dropout
  draws: ""
  apis: mindspore.ops.DropoutGenMask
  own-seed: Seed0@0 Seed1@1
- kind: sampling
  draws: ""
  apis: mindspore.ops.StandardNormal
  own-seed: seed@0 seed2@1
  function: mindspore.ops.standard_normal
- kind: sampling
  draws: ""
  apis: mindspore.ops.StandardLaplace
  own-seed: seed@0 seed2@1
  function: mindspore.ops.standard_laplace
- kind: sampling
  draws: ""
  apis: mindspore.ops.UniformReal
  own-seed: seed@0 seed2@1
  function: mindspore.ops.rand
- kind: shuffle
  draws: ""
  apis: mindspore.ops.RandomShuffle
  own-seed: seed@0 seed2@1
  function: mindspore.ops.shuffle
- kind: sampling
  draws: ""
  apis: >
    mindspore.ops.{Gamma,Multinomial,ParameterizedTruncatedNormal,Poisson,RandomGamma,RandomPoisson,
    SampleDistortedBoundingBoxV2,UniformInt}
  own-seed: seed@0 seed2@1
- kind: sampling
  draws: ""
  apis: mindspore.ops.{RandomChoiceWithMask,TruncatedNormal}
  own-seed: seed@1 seed2@2
- kind: sampling
  draws: ""
  apis: mindspore.ops.UniformCandidateSampler
  own-seed: seed@4
- kind: sampling
  draws: ""
  apis: mindspore.ops.uniform_candidate_sampler
  own-seed: seed@5
- kind: sampling
  draws: ""
  apis: mindspore.ops.random_categorical
  own-seed: seed@2
- kind: sampling
  draws: ""
  apis: mindspore.ops.RandomCategorical.__call__
  own-seed: seed@2
- kind: sampling
  draws: ""
  apis: mindspore.ops.bernoulli
  own-seed: seed@2
  no-seed: "-1"
- kind: sampling
  draws: ""
  apis: mindspore.ops.Bernoulli
  own-seed: seed@0
  no-seed: "-1"
  stateless: true
- kind: shuffle
  draws: ""
  apis: mindspore.ops.randperm
  own-seed: seed@1
  no-seed: "-1"
  default-seed: "0"
- kind: shuffle
  draws: ""
  apis: mindspore.ops.RandpermV2
  own-seed: seed@0
  no-seed: "-1"
  default-seed: "0"
  stateless: true
