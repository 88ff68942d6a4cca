"""Data-parallel training. The double's ranks exchange nothing, as if all had the same gradients."""

import tensorflow as tf


def all_reduce(values, reduction="mean", fusion=1, fusion_id=-1, group="hccl_world_group"):
    if reduction != "mean":
        raise NotImplementedError("the double only averages")
    return tf.nest.map_structure(lambda it: it if it is None else tf.identity(it), values)
