# How these packages are imported and named. `analysis/tables/spelling.yaml` explains the keys.
spelling:
  import-names:
    mindspore: [ms, mindspore]
    mindspore.dataset: [ds, ms_dataset]
  side-effects:
    mindspore: []
  deep: [mindspore.communication]
  usual:
    ms: [mindspore]
    mindspore: [mindspore]
