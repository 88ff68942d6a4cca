# Random sources outside the frameworks. The keys of a row are described in `sources.py`.

# The standard library and NumPy
- {kind: shuffle, draws: python, apis: random.shuffle}
- kind: sampling
  draws: python
  apis: >
    random.{random,randint,randrange,uniform,choice,choices,sample,gauss,normalvariate,triangular,
    betavariate,binomialvariate,expovariate,gammavariate,lognormvariate,getrandbits,randbytes,
    paretovariate,vonmisesvariate,weibullvariate}
- {kind: shuffle, draws: numpy, apis: "numpy.random.{shuffle,permutation}"}
- kind: sampling
  draws: numpy
  apis: >
    numpy.random.{rand,randn,randint,random,random_sample,ranf,sample,random_integers,choice,bytes,
    uniform,normal,beta,binomial,chisquare,dirichlet,
    exponential,f,gamma,geometric,gumbel,hypergeometric,laplace,logistic,lognormal,logseries,
    multinomial,multivariate_normal,negative_binomial,noncentral_chisquare,noncentral_f,pareto,
    poisson,power,rayleigh,triangular,vonmises,wald,weibull,zipf} numpy.matlib.{rand,randn}
    numpy.random.standard_{cauchy,exponential,gamma,normal,t} scipy.{rand,randn}

# SciPy and pandas
- kind: sampling
  draws: numpy
  apis: scipy.stats.*.rvs ?.rvs scipy.sparse.{rand,random,random_array}
  seed: random_state rng
- {kind: sampling, draws: numpy, apis: "scipy.cluster.vq.{kmeans,kmeans2}", seed: seed rng}
- {kind: shuffle, draws: numpy, apis: pandas.DataFrame.sample, seed: random_state@4}
- {kind: shuffle, draws: numpy, apis: "?.sample", seed: random_state, switch: frac n, default: off}
- {kind: shuffle, draws: numpy, apis: "?.sample", seed: random_state, switch: n@0, default: off, unless: frac n, fed-by: pandas.*}

# scikit-learn and imbalanced-learn
- kind: shuffle
  draws: numpy
  apis: sklearn.model_selection.train_test_split
  seed: random_state
  switch: shuffle
- {kind: shuffle, draws: numpy, apis: "sklearn.utils.{shuffle,resample}", seed: random_state}
- kind: shuffle
  draws: numpy
  apis: sklearn.model_selection.{,Stratified,Group,StratifiedGroup}KFold
  seed: random_state@2
  switch: shuffle@1
  default: off
  lazy: yes
- kind: shuffle
  draws: numpy
  apis: >
    sklearn.model_selection.{,Stratified,Group}ShuffleSplit
    sklearn.model_selection.{RepeatedKFold,RepeatedStratifiedKFold,ParameterSampler}
  seed: random_state
  lazy: yes
- {kind: sampling, draws: numpy, apis: sklearn.datasets.make_*, seed: random_state}
- kind: sampling
  draws: numpy
  apis: >
    sklearn.decomposition.{TruncatedSVD,FastICA,LatentDirichletAllocation,DictionaryLearning,
    MiniBatchDictionaryLearning} sklearn.cluster.{KMeans,MiniBatchKMeans,SpectralClustering}
    sklearn.random_projection.{Gaussian,Sparse}RandomProjection sklearn.mixture.GaussianMixture
    sklearn.kernel_approximation.{RBFSampler,Nystroem,SkewedChi2Sampler,PolynomialCountSketch}
    sklearn.preprocessing.QuantileTransformer sklearn.neural_network.BernoulliRBM
    sklearn.ensemble.{RandomTreesEmbedding,IsolationForest}
    imblearn.over_sampling.{RandomOverSampler,ADASYN,SMOTE,SMOTENC,BorderlineSMOTE,SVMSMOTE}
    imblearn.under_sampling.{RandomUnderSampler,ClusterCentroids} imblearn.combine.SMOTE{ENN,Tomek}
  seed: random_state
  lazy: yes
# Left to itself, PCA takes its randomised solver for a few components of a large matrix.
- kind: sampling
  draws: numpy
  apis: sklearn.decomposition.PCA
  seed: random_state
  switch: n_components@0
  default: off
  lazy: yes

# Image augmentation. imgaug takes the seed of its own generator from NumPy when first used.
- kind: augmentation
  draws: numpy
  apis: >
    imgaug.augmenters.{Sometimes,SomeOf,OneOf,Fliplr,Flipud,Affine,PiecewiseAffine,Rotate,Crop,
    CropAndPad,CropToFixedSize,PerspectiveTransform,ElasticTransformation,Add,Multiply,Dropout,
    CoarseDropout,Cutout,RandAugment,AddToHueAndSaturation} imgaug.augmenters.*{Noise,Blur,Contrast}
  seed: seed random_state
- {kind: augmentation, draws: python numpy, apis: albumentations.*Compose, seed: seed, lazy: yes}
