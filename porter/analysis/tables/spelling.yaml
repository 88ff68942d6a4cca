# What `porter.rewrite` knows about packages when it spells a name or adds an import.
# Each framework's `spelling.yaml` adds its own packages.
spelling:
  # The names to try for a new import of a module, best first. A submodule listed here is
  # imported by itself, because not every release of its package does that.
  import-names:
    numpy: [np, numpy]
    pandas: [pd, pandas]
    random: [random, py_random]
    os: [os, py_os]

  # Packages whose import has side effects, so it is never moved up. One that a file does not
  # import may follow the file's import of a package listed for it; else it is imported where it
  # is used.
  side-effects: {}
  # Packages whose import prepares for no other, so a new import may go above it.
  harmless: [numpy, pandas]

  # Packages that do not import their submodules: names below them need `from module import Name`.
  deep: [absl, concurrent, importlib.util, logging.handlers, sklearn, urllib, xml]

  # For a package that holds several versions of its API: the package and each of those modules,
  # with the versions that can be reached through it in every release.
  api-versions: {}
  # For such a package: the names that are the same function in all of them.
  in-every-version: {}

  # Names that a star import of unknown content is trusted to bind to nothing but these.
  # `random` is not one: as often as not it is NumPy's.
  usual:
    np: [numpy]
    numpy: [numpy]
    os: [os]
    sys: [sys]

  # Built-ins that star imports are known to replace (from numpy, pylab, math and os).
  starred-builtins: [abs, all, any, bool, divmod, max, min, open, pow, round, sum]

  # What a star import binds: `modules` by their local name, `from` by the module that has them.
  stars: {}
