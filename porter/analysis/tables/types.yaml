# Type: the calls that give an object with its methods. Any other capitalised name is its own type.
results:
  namedtuple: collections.namedtuple
  pandas.DataFrame: pandas.{read_*,concat,merge,Series} pandas.DataFrame.*
  pathlib.Path: pathlib.Path.{resolve,absolute,joinpath,expanduser}
  set: builtins.{set,frozenset}.{union,intersection,difference,symmetric_difference}

# Type: the attributes and items (`[]`) that hold one.
attributes:
  pandas.DataFrame: pandas.DataFrame.{[],loc,iloc}
  pathlib.Path: pathlib.Path.parent
