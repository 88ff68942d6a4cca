"""MindSpore's random sources, its unseeded primitives and its dropout on the CPU."""

import json
from textwrap import dedent

import pytest

import porter
from porter import tables
from porter.analysis.randomness.sources import rows_in
from porter.frameworks.mindspore import MindSpore
from tests.support.linting import codes, findings, fixed
from tests.support.runtimes import on_runtimes
from tests.support.training import copy_case, result

IMPORTS = """\
import argparse
import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore import context, mint, nn, ops
from mindspore.common.initializer import Normal, initializer
from mindspore.ops import operations as P
"""
TRAIN = "\nms.Model(net).train(1, data)\n"
SEED = "ms.set_seed(1)\n"
THREADS = "ms.device_context.cpu.op_tuning.threads_num"
FLAG = "p = argparse.ArgumentParser()\np.add_argument('--on', default=%r)\nargs = p.parse_args()\n"


def script(body):
    return IMPORTS + dedent(body) + TRAIN


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("ds.MnistDataset(path)", "RND001"),
        ("ds.MnistDataset(path, shuffle=None)", "RND001"),
        ("ds.MnistDataset(path, shuffle=False)", ""),
        ("ds.MnistDataset(path, sampler=ds.SequentialSampler())", ""),
        ("ds.MnistDataset(path, sampler=ds.RandomSampler())", "RND001"),
        ("ds.TFRecordDataset(path, shuffle=ds.Shuffle.FALSE).batch(2).shuffle(9)", "RND001"),
        ("ds.GeneratorDataset([1, 2], ['x'])", "RND001"),
        ("def rows():\n    yield 1\nds.GeneratorDataset(source=rows, shuffle=True)", ""),
        ("data = ds.MnistDataset(path)\n" + SEED, ""),
        ("data = ds.MnistDataset(path, num_shards=2, shard_id=0)\n" + SEED, "RND001"),
        ("nn.Conv2d(1, 2, 3)", "RND002"),
        ("nn.Conv2d(1, 2, 3)\n" + SEED, "RND002"),
        ("np.random.seed(1)\nnn.Conv2d(1, 2, 3)", ""),
        ("nn.Dense(1, 2, 'ones')", "RND002"),
        ("nn.Dense(1, 2, ms.Tensor(w), initializer('zeros', [2]))", ""),
        ("nn.BatchNorm2d(2)", ""),
        ("nn.BatchNorm2d(2, gamma_init='normal')", "RND002"),
        ("initializer('he_normal', [2])", "RND002"),
        ("start = Normal()\n" + SEED + "initializer(start, [2])", ""),
        ("import mindcv\nnet = mindcv.create_model('resnet18')", "RND002"),
        ("import zoo\nnet = zoo.resnet()", "RND002"),
        ("import zoo\n" + SEED + "net = zoo.resnet()", ""),
        ("nn.Dropout(0.9)", "RND003 RND015"),
        ("nn.Dropout(1.0)\nnn.Dropout(p=0.0)\nops.dropout(x, training=False)", ""),
        ("import mindspore.dataset.vision.c_transforms as C\nC.RandomCrop(3)", "RND004"),
        ("ops.normal(shape, 0, 1, seed=0)", "RND005"),
        ("ops.normal(shape, 0, 1, seed=3)", ""),
        ("import mindspore.nn.probability.distribution as d\nd.Normal().sample()", "RND005"),
        (SEED + "mint.rand(3)", "RND005"),
        (SEED + "P.UniformReal()", "RND014"),
        (SEED + "P.UniformReal(seed2=4)\nP.Dropout(1.0)\nops.randperm(4)", ""),
        (SEED + "P.UniformReal(seed=min(3, 0))", "RND014"),
        (SEED + "P.UniformReal(seed=max(3, 0))", ""),
        (SEED + "ops.randperm(4, seed=-1)", "RND014"),
        (SEED + "ops.bernoulli(x, seed=0)", ""),
    ],
)
def test_sources(tmp_path, body, expected):
    assert sorted(codes(tmp_path, script(body), select=["RND"])) == expected.split()


IN_CONSTRUCT = "class Net(nn.Cell):\n    def construct(self, x):\n        return %s\nnet = Net()"


@pytest.mark.parametrize(
    ("body", "version", "fix"),
    [
        ("P.RandomChoiceWithMask(8)", None, "safe"),
        ("ops.Bernoulli()(x, 0.5)", None, "safe"),
        ("coin = ops.Bernoulli()\ncoin(x, 0.5)", None, None),
        (IN_CONSTRUCT % "ops.bernoulli(x)", None, None),
        (IN_CONSTRUCT % "P.UniformReal()(x.shape)", None, "unsafe"),
        (IN_CONSTRUCT % "P.UniformReal()(x.shape)", "2.4", "safe"),
        (IN_CONSTRUCT % "P.UniformReal()(x.shape)", "1.8", None),
        ("@ms.jit\ndef step(x):\n    return ops.bernoulli(x)\nstep(1)", None, None),
    ],
)
def test_a_primitive_is_seeded_only_where_it_will_not_repeat(tmp_path, body, version, fix):
    (tmp_path / ".porter.yaml").write_text(f"framework-version: '{version}'" if version else "{}")
    (finding,) = findings(tmp_path, script(SEED + body), select=["RND014"])
    assert finding.fix == fix


def test_a_seed_that_the_user_may_give_is_kept(tmp_path):
    after = fixed(tmp_path, script(SEED + FLAG % 0 + "P.UniformReal(args.on)"), select=["RND"])
    assert "P.UniformReal(args.on or random.randrange(2**31))" in after


def test_each_rank_keeps_its_own_noise(tmp_path):
    body = SEED + "from mindspore.communication import init\ninit()\nP.UniformReal()"
    assert "RANK_ID" in fixed(tmp_path, script(body), select=["RND014"])


RANKS = "from mindspore.communication import get_rank, init\ninit()\n"
SHARDS = "data = ds.MnistDataset(path, num_shards=8, shard_id=get_rank())\n"
FLIP = "data = data.map(ds.vision.RandomHorizontalFlip())\n"
MODE = "ms.set_auto_parallel_context(parallel_mode=%s)\nnn.Dense(1, 2)\nnn.Dropout(p=0.1)\n"


@pytest.mark.parametrize(
    ("body", "adds_rank", "is_guarded"),
    [
        (SHARDS + "nn.Dense(1, 2)", False, False),
        ("data = ds.MnistDataset(path, sampler=ds.DistributedSampler(8, 0))", False, False),
        (SHARDS + FLIP, False, True),
        ("ds.config.set_seed(1234)\n" + SHARDS + "nn.Dropout(p=0.1)", False, True),
        ("data = ds.MnistDataset(path)\n" + FLIP, True, False),
        (SHARDS.replace("path", "path, shuffle=False") + FLIP, True, False),
        (MODE % "ms.ParallelMode.SEMI_AUTO_PARALLEL", False, True),
        (MODE % "'auto_parallel'", False, True),
        (MODE % "ms.ParallelMode.DATA_PARALLEL", True, False),
    ],
)
def test_ranks_that_split_data_or_weights_share_a_seed(tmp_path, body, adds_rank, is_guarded):
    source, select = script(RANKS + body), ["RND001", "RND002", "RND003", "RND004"]
    assert {finding.fix for finding in findings(tmp_path, source, select=select)} == {"safe"}
    after = fixed(tmp_path, source, select=select)
    assert "ms.set_seed(1234" in after
    assert ("RANK_ID" in after) == adds_rank
    assert ("PORTER_DUMP_DIR" in after) == is_guarded


LOOP = """
import random
class Rows:
    def __getitem__(self, index):
        return np.random.rand(2)
data = ds.GeneratorDataset(Rows(), ["x"], num_parallel_workers={workers})
step = nn.TrainOneStepCell(net, optimizer)
noise = {before}
for epoch in range(3):
    for i, (x,) in enumerate(data.create_tuple_iterator()):
        step(x, {inside})
"""


@pytest.mark.parametrize(
    ("workers", "before", "inside", "races"),
    [
        (1, "0", "np.random.randn(2)", True),
        (1, "0", "random.random()", False),
        (1, "np.random.randn(2)", "noise", False),
        (1, "np.random.RandomState(1)", "noise.randn(2)", False),
        (4, "0", "np.random.randn(2)", False),
    ],
)
def test_a_loop_races_with_the_thread_that_feeds_it(tmp_path, workers, before, inside, races):
    source = IMPORTS + SEED + LOOP.format(workers=workers, before=before, inside=inside)
    found = findings(tmp_path, source, select=["RND"], ignore=["repeating-draws"])
    assert [finding.code for finding in found] == ["RND008"] * races
    assert all("draws for `np.random.randn` on line" in finding.message for finding in found)


@pytest.mark.parametrize("lookup", ["getattr(parts, args.on)", "parts.__dict__[args.on]"])
@pytest.mark.parametrize(
    ("default", "expected"), [("Noisy", ["RND014"]), ("Plain", []), ("Gone", ["RND014"])]
)
def test_a_class_that_a_flag_names_is_followed(tmp_path, lookup, default, expected):
    parts = """
        from mindspore import nn, ops
        class Plain(nn.Cell):
            pass
        class Noisy(nn.Cell):
            def __init__(self):
                self.noise = ops.UniformReal()
    """
    train = script(f"import parts\n{SEED}{FLAG % default}net = {lookup}()")
    assert codes(tmp_path, {"train.py": train, "parts.py": parts}, select=["RND"]) == expected


@pytest.mark.parametrize(("listed_by", "expected"), [("Clips", ["RND012"]), ("TestingClips", [])])
def test_a_class_name_tells_a_listing_for_tests(tmp_path, listed_by, expected):
    body = f"""
        import os
        class {listed_by}Dataset:
            def __init__(self):
                self.names = os.listdir(folder)
        clips = {listed_by}Dataset()
    """
    assert codes(tmp_path, script(body), select=["RND012"]) == expected


def test_a_seed_is_not_blamed_for_the_time_in_another_setting(tmp_path):
    body = """
        import time, yaml
        class Settings:
            def __init__(self, pairs):
                for name, value in pairs.items():
                    setattr(self, name, value)
        pairs = yaml.safe_load(open("run.yaml"))
        pairs["folder"] = time.strftime("%H%M")
        ms.set_seed(Settings(pairs).seed)
        nn.Dense(1, 2)
    """
    assert codes(tmp_path, script(body), select=["RND"]) == []


@pytest.mark.parametrize(
    ("setup", "severity"),
    [
        ("", "error"),
        ("ms.set_context(device_target='CPU')", "error"),
        ("context.set_context(mode=0, device_target='GPU')", None),
        ("ms.set_device('Ascend', 0)", None),
        (FLAG % "Ascend" + "ms.set_context(device_target=args.on)", None),
        (FLAG % "CPU" + "ms.set_context(device_target=args.on)", "error"),
        (FLAG % False + "if args.on:\n    ms.set_device('Ascend')", "error"),
        ("ms.set_context(device_target=config.device_target)", "warning"),
        (f"{THREADS}(1)", None),
        (f"{THREADS}(8)", "error"),
        ("ms.set_context(runtime_num_threads=1)", "error"),
    ],
)
def test_dropout_is_reported_by_device(tmp_path, setup, severity):
    found = findings(tmp_path, script(f"{setup}\nnn.Dropout(p=0.1)"), select=["RND015"])
    assert [finding.severity for finding in found] == ([severity] if severity else [])


@pytest.mark.parametrize("setup", [f"{THREADS}(8)", "ms.set_device(config.target)"])
def test_threads_are_set_once_and_after_the_device(tmp_path, setup):
    source = script(f"{setup}\nnn.Dropout(p=0.1)")
    after = fixed(tmp_path, source, select=["RND015"], unsafe_fixes=True)
    assert after.count(THREADS) == after.count(f"{THREADS}(1)") == 1
    assert after.find("set_device") < after.find(THREADS)


def test_set_seed_covers_python_random(tmp_path):
    path = copy_case("ms-set-seed-covers-python-random", tmp_path)
    assert porter.check(path, select=["RND"]).findings == ()


FORKS = """
import os, runpy, sys
import mindspore, mindspore.dataset

for _ in range(int(sys.argv[1])):
    if not os.fork():
        runpy.run_path("train.py", run_name="__main__")
        sys.stdout.flush()
        os._exit(0)
    assert os.wait()[1] == 0
"""


@on_runtimes("ms")
def test_cpu_dropout_repeats_once_fixed(runtime, tmp_path):
    path = copy_case("ms-dropout-ignores-set-seed", tmp_path)
    assert [finding.code for finding in porter.check(path, select=["RND"]).findings] == ["RND015"]
    assert porter.fix(path, select=["RND"], unsafe_fixes=True).findings == ()
    assert "nn.Dropout(p=0.3)" in path.read_text()
    (tmp_path / "forks.py").write_text(FORKS)
    results = result(runtime, tmp_path / "forks.py", "6")
    assert results == results[:1] * 6


NOISY = """
import json
import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore import nn, ops

class Noise(nn.Cell):
    def __init__(self):
        super().__init__()
        self.normal = ops.StandardNormal()
        self.dropout = ops.Dropout(0.5)

    def construct(self, x):
        return self.normal(x.shape), self.dropout(x)[0], ops.UniformReal()(x.shape)

def main(mode):
    ms.set_context(mode=mode)
    ones = ms.Tensor(np.ones(64, np.float32))
    cells = [Noise() for _ in range(2)]
    drawn = [tensor for cell in cells for _ in range(2) for tensor in cell(ones)]
    drawn += [ops.bernoulli(ones) for _ in range(2)] + [ops.randperm(64, -1) for _ in range(2)]
    print("RESULT", json.dumps([tensor.asnumpy().tolist() for tensor in drawn]))

    rows = np.arange(32, dtype=np.float32).reshape(16, 2) / 32
    net = nn.SequentialCell(nn.Dense(2, 8), nn.Dropout(p=0.3), nn.Dense(8, 2))
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    model.train(1, ds.NumpySlicesDataset((rows, rows), ["x", "y"]).batch(4))
    print("RESULT", json.dumps([p.asnumpy().tolist() for p in net.trainable_params()]))

for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE):
    main(mode)
"""


@on_runtimes("ms")
def test_fixed_primitives_repeat_across_runs_but_not_within_one(runtime, tmp_path):
    fixed(tmp_path, NOISY, select=["RND"], unsafe_fixes=True)
    assert porter.check(tmp_path, select=["RND"]).findings == ()
    first, second = (result(runtime, tmp_path / "train.py") for _ in range(2))
    assert first == second
    for line in first[::2]:
        drawn = json.loads(line.removeprefix("RESULT"))
        assert len(set(map(tuple, drawn))) == len(drawn) == 16


SHARDED = """
import json, os, sys
import mindspore as ms
import mindspore.dataset as ds

data = ds.NumpySlicesDataset(list(range(40)), num_shards=2, shard_id=int(os.environ["RANK_ID"]))
if len(sys.argv) > 1:
    ms.Model(None).train(1, data)
rows = data.create_tuple_iterator(num_epochs=1, output_numpy=True)
print("RESULT", json.dumps([int(row[0]) for row in rows]))
"""
BOTH_RANKS = """
import os, runpy
for os.environ["RANK_ID"] in "01":
    runpy.run_path("train.py")
"""


@on_runtimes("ms")
def test_seeded_shards_still_cover_the_data(runtime, tmp_path):
    assert "ms.set_seed(" in fixed(tmp_path, SHARDED, select=["RND"])
    (tmp_path / "ranks.py").write_text(BOTH_RANKS)
    lines = result(runtime, tmp_path / "ranks.py")
    seen = [row for line in lines for row in json.loads(line.removeprefix("RESULT"))]
    assert sorted(seen) == list(range(40)) != seen


SIGNATURES = """
import inspect, json, operator, sys
import mindspore, mindspore.dataset

def parameters(api):
    try:
        return list(inspect.signature(operator.attrgetter(api[10:])(mindspore)).parameters)
    except AttributeError:
        return None

print("RESULT", json.dumps({api: parameters(api) for api in sys.argv[1:]}))
"""


@on_runtimes("ms")
def test_the_table_has_the_positions_of_the_real_signatures(runtime, tmp_path):
    claims = [
        (api, *word.split("@"))
        for row in rows_in(MindSpore().folder)
        for api in tables.expand(row["apis"])
        if api.count(".") == 2 and api.startswith(("mindspore.n", "mindspore.o", "mindspore.d"))
        for word in " ".join(row.values()).split()
        if "@" in word
    ]
    (tmp_path / "signatures.py").write_text(SIGNATURES)
    (line,) = result(runtime, tmp_path / "signatures.py", *{api for api, _, _ in claims})
    real = json.loads(line.removeprefix("RESULT"))
    checked = [(api, name, int(at)) for api, name, at in claims if "args" not in real[api]]
    assert len(checked) > 150
    assert [(api, name) for api, name, at in checked if real[api][at : at + 1] != [name]] == []
