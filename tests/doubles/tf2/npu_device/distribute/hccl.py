"""Data-parallel training. The double's ranks exchange nothing, as if all had the same gradients."""


def all_reduce(values, reduction="mean", fusion=1, fusion_id=-1, group="hccl_world_group"):
    if reduction != "mean":
        raise NotImplementedError("the double only averages")
    return values
