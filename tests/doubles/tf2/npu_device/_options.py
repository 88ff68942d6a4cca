"""The global options. A group refuses a name that it lacks, and a value that is not a choice."""

_CHOICES = {
    "deterministic": (0, 1),
    "jit_compile": ("true", "false", "auto"),
    "enable_dump": (True, False),
    "enable_dump_debug": (True, False),
    "dump_mode": ("input", "output", "all"),
    "dump_debug_mode": ("aicore_overflow", "atomic_overflow", "all"),
    "dump_data": ("tensor", "stats"),
}


class Options:
    def __init__(self, **defaults):
        vars(self).update(defaults)

    def __setattr__(self, key, value):
        if key not in vars(self):
            raise ValueError(f"there is no option {key}")
        if value not in _CHOICES.get(key, [value]):
            raise ValueError(f"{key} must be one of {_CHOICES[key]}, not {value!r}")
        vars(self)[key] = value

    def as_dict(self):
        flat = {}
        for key, value in vars(self).items():
            flat.update(value.as_dict() if isinstance(value, Options) else {key: value})
        return flat


def defaults():
    return Options(
        precision_mode=None,
        precision_mode_v2=None,
        deterministic=0,
        fusion_switch_file=None,
        modify_mixlist=None,
        jit_compile="auto",
        graph_memory_max_size=None,
        variable_memory_max_size=None,
        dump_config=Options(
            enable_dump=False,
            dump_path=None,
            dump_step=None,
            dump_mode="output",
            enable_dump_debug=False,
            dump_debug_mode="all",
            dump_data="tensor",
            dump_layer=None,
        ),
        profiling_config=Options(enable_profiling=False, profiling_options=None),
    )
