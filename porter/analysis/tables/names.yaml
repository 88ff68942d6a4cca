# Packages that are never the program's own, even where their source lies beside it.
never-local: numpy scipy sklearn pandas absl porter_runtime

# Canonical name: its other spellings. A dotted name is made canonical one part at a time, so a
# spelling starts with canonical parts, and an alias of a module covers all that is in it.
aliases:
  imgaug.augmenters: imgaug.augmenters.{meta,flip,geometric,size,arithmetic,blur,contrast,color}
  numpy.random: numpy.random.mtrand scipy.random numpy.matlib.random
  sklearn.model_selection: sklearn.cross_validation
  builtins: six.moves

# What `from module import *` binds, where that can shadow an earlier name: `name=target`, or a
# target that gives its last part. Any other unbound name is sought in each starred module.
exports:
  numpy: numpy.random
  pylab: >
    np=numpy numpy numpy.random.{rand,randn,randint,random,seed,shuffle,permutation,choice,normal,
    uniform}
