# The calls that seed global generators. `seed` is the argument: a keyword, then `@position`.
seed-calls:
  random.seed: {seed: a@0, generators: python}
  numpy.random.seed: {seed: seed@0, generators: numpy}
  "transformers.{,trainer_utils.}set_seed": {seed: seed@0, generators: python numpy}

# The global generators, with the fields of `Generator`.
generators:
  python: {name: "Python's `random`", call: random.seed}
  numpy: {name: NumPy, call: numpy.random.seed}

# Initializers, by name in lower case, that draw nothing.
constant-initializers: >
  zeros zero ones one constant identity dirac zeros_initializer ones_initializer constant_initializer
  tensor parameter

# Calls whose result changes from run to run, and how a message puts that.
volatile:
  the clock: >
    time.{time,time_ns,clock,perf_counter*,monotonic*,process_time*,localtime,gmtime,strftime}
    datetime.*.{now,utcnow,today} timeit.default_timer numpy.datetime64
  the process id: os.{getpid,getppid} threading.get_ident multiprocessing.current_process
  the operating system's entropy: os.urandom secrets.* uuid.{uuid1,uuid4}
  an address in memory: builtins.id
  a hash, which Python salts anew in each process: builtins.hash

# Calls that hand a lazy source on, so that it does not draw there.
passes-lazy: builtins.*

# Generators with a state of their own.
#   from: the global generator that gives one a seed each time it is made. Without it, there is no fix.
#   instead: the call that takes a seed where this one takes none.
#   setter: the call that replaces a generator which all callers share. set-by: the code that does it.
#   unless: arguments that seed it. seeded-later: any method that is named or given `seed` does.
private-generators:
  - {apis: "numpy.random.{default_rng,RandomState,PCG64*,MT19937,Philox,SFC64}", seed: seed@0, from: numpy}
  - {apis: numpy.random.SeedSequence, seed: entropy@0, from: numpy}
  - {apis: random.Random, seed: x@0, from: python}
  - {apis: "random.SystemRandom secrets.{SystemRandom,choice,randbelow}"}
  - {apis: "skimage.util.{,noise.}random_noise", unless: seed@2 rng}
  - {apis: "{gym,gymnasium}.make", seeded-later: yes}
reseeds: "*.{seed,reset_from_seed}"
private-seeds: numpy.random.RandomState.seed random.Random.seed
