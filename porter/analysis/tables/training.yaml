# Words, besides a framework's training calls, with which a script's top level can start training.
starters: import_module automain

# Calls that build a part of a model or of its input. The dump callback goes before the first.
builds: ""

# Regular expressions, one of which is in the code that any program reaches: a sign of training, or
# of a choice of code that names do not show.
marks: \.(?:fit|train)\s*\( import_module globals\( getattr\(
