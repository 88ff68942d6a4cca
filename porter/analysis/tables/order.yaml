# What reaches training, and in which order.

# What calls make of the order of their input. Any other call passes it on.
order-effects:
  # The order decides which elements come out, so sorting those is too late.
  picks: "*.{choice,choices,sample,train_test_split} itertools.islice"
  # The result depends on neither the order nor the elements.
  counts: >
    builtins.{len,bool,any,all,isinstance,print} numpy.{size,shape} os.path.{exists,isdir,isfile}
    logging.*
  sorts: >
    builtins.{sorted,sum,min,max} numpy.{sort,unique,union1d,intersect1d,setdiff1d} natsort.*
    *.{sort_values,isin,issubset,issuperset,isdisjoint,nunique} sklearn.preprocessing.Label*.fit
  # What is given to these is neither training data nor the model.
  aside: >
    *.{load_model,load_weights,restore,load_checkpoint,load_param_into_net,latest_checkpoint,
    init_from_checkpoint,import_meta_graph}
aside-arguments: validation_data validation_steps valid_dataset callbacks hooks eval_spec
evaluations: >
  *.{evaluate,evaluate_generator,predict,predict_generator,predict_on_batch,test_on_batch}
  matplotlib.*
# Methods that store what they are given in their object.
learners: "*.{fit_on_texts,adapt,set_vocabulary,set_weights,build_vocab}"

# Calls that walk over a set without the interpreter seeing a loop.
set-walkers: >
  ?.join builtins.{sorted,dict.fromkeys} collections.{deque,Counter,OrderedDict.fromkeys}
  itertools.* numpy.fromiter pandas.{DataFrame,Index} random.sample
  *.{fit_on_texts,set_vocabulary}
# Scalar: the calls that give one, or a collection of them.
scalars:
  number: >
    builtins.{range,len,ord,round} numpy.{arange,linspace,argmax,argmin,argsort,where,nonzero,
    flatnonzero,zeros,ones,random.randint,random.permutation,random.rand} random.{randint,randrange}
    *.argmax
  text: >
    *.{read,read_text,readline,readlines,split,rsplit,splitlines,strip,lstrip,rstrip,lower,upper,
    format,decode,word_tokenize} builtins.{open,chr,repr} {io,codecs}.open os.listdir glob.glob
    os.path.{basename,splitext} jieba.{cut,lcut}
# Calls whose elements are those of their first input.
conveyors: >
  builtins.sorted numpy.{array,asarray,unique,concatenate} *.{tolist,flatten,ravel,reshape}
  itertools.chain itertools.chain.from_iterable
re-executions: os.exec*

listings:
  list: os.listdir glob.{glob,glob1}
  iterator: glob.iglob pathlib.*Path.{glob,rglob,iterdir} ?.{rglob,iterdir}
  unknown: ?.glob
  entries: os.scandir
  tree: os.walk pathlib.Path.walk
# Calls that read samples. With the words below, they tell a listing's use where its flow is lost.
file-readers: >
  *.{imread,load_img,read_file,read_csv} PIL.Image.open numpy.{load,loadtxt,fromfile} builtins.open
  {io,codecs}.open librosa.load
  scipy.io.* h5py.File
# Calls that fill an open file, which a reader may then hand on to training.
file-writers: "*.{write,writelines}"
data-words: data|train|sample|image|img|batch|corpus|record
checkpoint-words: ckpt|checkpoint|snapshot|(model|save|log|summary|output)s?_?(dir|path)
other-words: (?<![a-z])(logs?|test|testing|val|valid|validation|eval|predict|infer|clean|count|plot|show)(?![a-z])
