# Threads and processes. Arguments are written `keyword` or `keyword@position`.

processes: "multiprocessing.{,context.}Process ?.Process"
process-pools: "multiprocessing.{,pool.}Pool ?.Pool concurrent.futures.ProcessPoolExecutor"

# Python's own workers. Without `workers`, the call makes a single one.
#   default: parallel without the argument. serial: the count that makes the tasks run in turn.
#   threads: they share their generators. forks: each seeds `random` anew when it starts.
pools:
  - {apis: concurrent.futures.ThreadPoolExecutor, workers: max_workers@0, serial: "1", default: parallel, threads: yes}
  - {apis: "multiprocessing.{pool.ThreadPool,dummy.Pool}", workers: processes@0, serial: "1", default: parallel, threads: yes}
  - {apis: concurrent.futures.ProcessPoolExecutor, workers: max_workers@0, default: parallel, forks: yes}
  - {apis: "multiprocessing.{,pool.}Pool", workers: processes@0, default: parallel, forks: yes}
  - {apis: joblib.Parallel, workers: n_jobs@0, serial: "1"}
  - {apis: threading.Thread, threads: yes}
  - {apis: multiprocessing.Process, forks: yes}
# Objects with a random state of their own, by whether they draw in `python` or in the `framework`.
generator-objects:
  python: random.{Random,SystemRandom} numpy.random.{RandomState,default_rng,Generator}
as-completed: "*.imap_unordered concurrent.futures.as_completed"
