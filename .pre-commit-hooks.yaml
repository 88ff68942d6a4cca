# require_serial: a program spans files, so porter must see all the changed ones in one run.
- id: porter-check
  name: porter check
  description: Report what would spoil a training run on an NPU.
  entry: porter check
  language: python
  types_or: [python, jupyter, yaml]
  require_serial: true

- id: porter-fix
  name: porter fix
  description: Insert seeds and the dump callback, apply the other safe fixes, and report what is left.
  entry: porter fix
  language: python
  types_or: [python, jupyter, yaml]
  require_serial: true
