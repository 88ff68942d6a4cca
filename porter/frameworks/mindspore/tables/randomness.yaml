# Additions to the sections of `analysis/tables`, which describes them.
seed-calls:
  numpy.random.seed: {generators: mindspore.initializer}
  mindspore.set_seed:
    seed: seed@0
    generators: python numpy mindspore mindspore.dataset mindspore.initializer
  mindspore.dataset.config.set_seed:
    seed: seed@0
    generators: python numpy mindspore.dataset mindspore.initializer
  mindspore.manual_seed: {seed: seed@0, generators: mindspore.mint}
generators:
  mindspore: {name: MindSpore, call: mindspore.set_seed}
  mindspore.dataset: {name: "MindSpore's datasets", call: mindspore.set_seed}
  mindspore.initializer: {name: "MindSpore's initializers", call: mindspore.set_seed}
  mindspore.mint: {name: "MindSpore's default generator", call: mindspore.manual_seed}
# The calls that give the seed of a generator.
seed-readers:
  mindspore.dataset: mindspore.dataset.config.get_seed
# Constants that turn a switch off.
off-symbols: "*Shuffle.FALSE"

launchers:
  RANK_ID OMPI_COMM_WORLD_RANK: mindspore.communication.{init,get_rank}
namers: mindspore.train.{ModelCheckpoint,SummaryCollector,SummaryRecord}
second-namers: mindspore.{,train.}save_checkpoint
tuned: mindspore.nn.{SGD,Momentum,Adam*,RMSProp,Dense,Dropout}

dataset-types: mindspore.dataset.Dataset
carriers: mindspore.dataset.*Sampler mindspore.dataset.{vision,transforms}.*
inspectors: mindspore.Model.build
dataset-readers: mindspore.Model.{train,fit,eval}
splits: mindspore.dataset.Dataset.split
composites: mindspore.dataset.transforms.*
order-effects:
  sorts: mindspore.dataset.{TFRecord,CSV,TextFile}Dataset
  aside: mindspore.train.*Checkpoint*
evaluations: mindspore.Model.eval
file-readers: mindspore.dataset.*

stepwise: mindspore-loop
# Steps of a MindSpore pipeline that run Python code. A worker that is a process has its own seed.
mindspore-stages:
  - {apis: "mindspore.dataset.Dataset.map ?.map", code: operations@0, workers: num_parallel_workers@3}
  - {apis: mindspore.dataset.Dataset.batch, code: per_batch_map, workers: num_parallel_workers@2}
  - apis: mindspore.dataset.GeneratorDataset
    code: source@0
    workers: num_parallel_workers@5
    default: serial processes
