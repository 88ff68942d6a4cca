"""Two data-parallel ranks and their scheduler, on the CPU's back end."""

import socket

import numpy as np

import porter
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes

SCRIPT = """\
import mindspore as ms
import numpy as np
from mindspore import communication, nn

communication.init("mccl")
ms.set_context(mode=ms.GRAPH_MODE)
ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
net = nn.WithLossCell(nn.Dense(3, 1, "ones", "zeros"), nn.MSELoss())
cell = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))
rows = ms.Tensor(np.random.RandomState(communication.get_rank()).rand(4, 4), ms.float32)
for _ in range(5):
    cell(rows[:, :3], rows[:, 3:])
"""
LAUNCHER = """\
MS_ROLE=MS_SCHED "$0" train.py &
for node in 0 1; do MS_ROLE=MS_WORKER MS_NODE_ID=$node "$0" train.py & done
wait
"""


@on_runtimes("ms")
def test_the_ranks_are_replicas_and_the_scheduler_ends(runtime, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = dict.fromkeys(("MS_SCHED_HOST", "MS_WORKER_IP"), "127.0.0.1")
    env |= {"MS_SCHED_PORT": str(port), "MS_WORKER_NUM": "2"}
    command, folder = ["sh", "-c", LAUNCHER, runtime.python], tmp_path / "dumps"
    porter.record(folder, command, steps=[0, 2], cwd=tmp_path, env=env, timeout=240)

    ranks = sorted(folder.glob("rank_*"))
    assert [read_rank(rank)["replicated_by"] for rank in ranks] == ["data_parallel"] * 2
    assert (folder / "training.log").read_text().count("has unregistered") == 2
    for name, is_equal in {"batch_x": False, "grad_weight": True, "weight_weight": True}.items():
        first, second = (np.load(next(rank.glob(f"step_2/{name}.*"))) for rank in ranks)
        assert np.array_equal(first, second) == is_equal
