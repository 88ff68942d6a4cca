"""Every way of saving, in each of some folders: `saving_scenarios.py FRAMEWORK VALUE FOLDER...`.

Each saves VALUE over what an earlier run left, reads it back, and gives what it read.
"""

import glob
import os
import shutil
import sqlite3
import sys
from os.path import join

import numpy as np

FRAMEWORK, VALUE, FOLDERS = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
WAYS = {"any": [], "tf1": [], "tf2": [], "ms": []}


def on(*frameworks):
    return lambda way: [WAYS[framework].append(way) for framework in frameworks]


def new_files(folder, pattern, action):
    before = set(glob.glob(join(folder, pattern)))
    action()
    return sorted(set(glob.glob(join(folder, pattern))) - before)


@on("any")
def numpy_files(folder):
    np.save(join(folder, "a.npy"), [0])
    np.load(join(folder, "a.npy"), mmap_mode="r+")[0] = VALUE
    np.savez(join(folder, "a.npz"), a=np.load(join(folder, "a.npy")))
    np.savetxt(join(folder, "a.txt.gz"), np.load(join(folder, "a.npz"))["a"])
    np.loadtxt(join(folder, "a.txt.gz")).tofile(join(folder, "a.bin"))
    return np.fromfile(join(folder, "a.bin"))[0]


@on("any")
def database(folder):
    with sqlite3.connect(join(folder, "trials.db")) as connection:
        connection.execute("create table if not exists trials (value)")
        connection.execute("insert into trials values (?)", [VALUE])
    rows = sqlite3.connect(join(folder, "trials.db")).execute("select * from trials").fetchall()
    return rows[-1][0] if len(rows) == VALUE else rows


@on("tf1", "tf2")
def hdf5(folder):
    import h5py

    with h5py.File(join(folder, "a.h5"), "a") as file:
        file[str(VALUE)] = VALUE
    with h5py.File(join(folder, "a.h5"), "r") as old, h5py.File(join(folder, "b.h5"), "w") as new:
        new["count"] = len(old)
    return h5py.File(join(folder, "b.h5"), mode="r")["count"][()]


@on("tf1", "tf2")
def gfile(folder):
    files, top = tf.io.gfile, join(folder, "gfile")
    if files.exists(top):
        files.rmtree(top)
    files.makedirs(join(top, "deep", "deeper"))
    with files.GFile(join(top, "deep", "deeper", "a"), "w") as file:
        file.write(str(VALUE))
    files.copy(join(top, "deep", "deeper", "a"), join(folder, "copied"), overwrite=True)
    files.copy(join(folder, "copied"), join(top, "b"))
    files.rename(join(top, "b"), join(folder, "renamed"), overwrite=True)
    assert files.glob(join(top, "*")) == [join(top, "deep")]
    assert files.listdir(top) == ["deep"]
    with files.GFile(join(folder, "renamed")) as file:
        return int(file.read())


@on("tf1", "tf2")
def saver(folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.Variable(VALUE, name="weight")
        session.run(weight.initializer)
        for name, sharded in (("plain", False), ("sharded", True)):
            os.makedirs(join(folder, name), exist_ok=True)
            saver = v1.train.Saver(max_to_keep=1, sharded=sharded)
            for step in (1, 0, 1):
                path = saver.save(session, join(folder, name, "model"), step)
            assert path == join(folder, name, "model-1")
            session.run(weight.assign(0))
            saver.restore(session, tf.train.latest_checkpoint(join(folder, name)))
            assert v1.train.NewCheckpointReader(path).get_tensor("weight") == VALUE
        assert tf.train.load_variable(join(folder, "plain"), "weight") == VALUE
        return session.run(weight)


@on("tf1", "tf2")
def records(folder):
    path = join(folder, "train.tf_record")
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(b"%d" % VALUE)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        files = [tf.data.TFRecordDataset(path), tf.data.TFRecordDataset([path])]
        files.append(tf.data.Dataset.list_files(path[:-2] + "*").flat_map(tf.data.TFRecordDataset))
        firsts = [tf.compat.v1.data.make_one_shot_iterator(data).get_next() for data in files]
        (read,) = set(session.run(firsts))
        return int(read)


@on("tf1", "tf2")
def session_summaries(folder):
    def write():
        with tf.Graph().as_default():
            writer = tf.compat.v1.summary.FileWriter(join(folder, "v1"), filename_suffix=str(VALUE))
            writer.add_summary(tf.compat.v1.Summary(), VALUE)
            writer.close()

    (path,) = new_files(folder, "v1/*", write)
    return list(tf.compat.v1.train.summary_iterator(path))[-1].step


@on("tf1", "tf2")
def keras_files(folder):
    keras = tf.keras
    model = keras.Sequential([keras.layers.InputLayer((1,)), keras.layers.Dense(1, use_bias=False)])
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.set_weights([np.full((1, 1), VALUE)])
    is_old = FRAMEWORK == "tf1" or tf.__version__.startswith("2.6")
    best = join(folder, "best.h5" if is_old else "best.keras")
    callbacks = [keras.callbacks.ModelCheckpoint(best), keras.callbacks.CSVLogger(best + ".csv")]
    model.fit(np.ones((2, 1)), np.zeros(2), callbacks=callbacks, verbose=0)
    assert np.loadtxt(best + ".csv", delimiter=",", skiprows=1, usecols=1) == VALUE**2
    model = keras.models.load_model(best, compile=False)
    model.save_weights(join(folder, "last.weights.h5"))
    model.load_weights(join(folder, "last.weights.h5"))
    return model.get_weights()[0].item()


@on("tf1")
def estimator(folder):
    def model_fn(features, mode):
        step = tf.train.get_global_step()
        return tf.estimator.EstimatorSpec(mode, loss=features, train_op=step.assign_add(1))

    config = tf.estimator.RunConfig(join(folder, "estimator"), keep_checkpoint_max=1)
    trained = tf.estimator.Estimator(model_fn, config=config).train(lambda: tf.ones([]), steps=1)
    return trained.evaluate(lambda: tf.ones([]), steps=1)["global_step"]


@on("tf2")
def checkpoint_manager(folder):
    checkpoint = tf.train.Checkpoint(weight=tf.Variable(VALUE))
    manager = tf.train.CheckpointManager(checkpoint, join(folder, "managed"), max_to_keep=2)
    for _ in range(3):
        manager.save()
    assert len(glob.glob(join(folder, "managed", "*.index"))) == 2
    checkpoint.weight.assign(0)
    checkpoint.restore(tf.train.latest_checkpoint(join(folder, "managed")))
    return checkpoint.weight.numpy()


@on("tf2")
def saved_model(folder):
    module = tf.Module()
    module.weight = tf.Variable(VALUE)
    tf.saved_model.save(module, join(folder, "export"))
    return tf.saved_model.load(join(folder, "export")).weight.numpy()


@on("tf2")
def summaries(folder):
    def write():
        writer = tf.summary.create_file_writer(join(folder, "v2"), filename_suffix=str(VALUE))
        with writer.as_default():
            tf.summary.write("loss", 1.0, step=VALUE)
        writer.close()

    (path,) = new_files(folder, "v2/*", write)
    return list(tf.compat.v1.train.summary_iterator(path))[-1].step


@on("tf2")
def file_ops(folder):
    tf.io.write_file(tf.constant(join(folder, "sample.txt")), str(VALUE))
    assert len(list(tf.data.Dataset.range(3).cache(join(folder, f"cache{VALUE}")))) == 3
    assert os.path.exists(join(folder, f"cache{VALUE}.index"))
    return int(tf.io.read_file(join(folder, "sample.txt")))


@on("tf1", "tf2")
def unpacked_files(folder):
    path = join(folder, "unpacked.txt")
    with open(path, "w") as file:
        file.write(str(VALUE))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        data = tf.data.Dataset.from_tensor_slices(([path], np.array([path]), [0]))
        data = data.map(lambda a, b, label: (tf.io.read_file(a), tf.io.read_file(b)))
        (read,) = set(session.run(tf.compat.v1.data.make_one_shot_iterator(data).get_next()))
        return int(read)


@on("tf1", "tf2")
def printed(folder):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(tf.print(VALUE, output_stream="file://" + join(folder, "printed.txt")))
    return np.loadtxt(join(folder, "printed.txt"), ndmin=1)[-1]


@on("ms")
def mindspore_saved_dataset(folder):
    path = join(folder, f"saved{VALUE}.mindrecord")
    ms.dataset.NumpySlicesDataset({"value": np.full(1, VALUE, "i")}).save(path)
    (row,) = ms.dataset.MindDataset(path)
    return row[0].asnumpy().item()


@on("ms")
def mindspore_checkpoints(folder):
    net = ms.nn.Dense(1, 1, weight_init=VALUE, has_bias=False)
    model = ms.train.Model(net, ms.nn.MSELoss(), ms.nn.SGD(net.trainable_params(), 0.0))
    data = ms.dataset.NumpySlicesDataset({"x": np.ones((2, 1), "f"), "y": np.ones((2, 1), "f")})
    shutil.rmtree(join(folder, "ckpt"), ignore_errors=True)
    model.train(1, data.batch(2), callbacks=ms.train.ModelCheckpoint("net", join(folder, "ckpt")))
    ms.load_checkpoint(join(folder, "ckpt", "net-1_1.ckpt"), net)
    for kind in ("ckpt", "safetensors"):
        ms.save_checkpoint(net, join(folder, f"best.{kind}"), format=kind)
        ms.load_checkpoint(join(folder, f"best.{kind}"), net, format=kind)
    return net.weight.asnumpy().item()


@on("ms")
def mindspore_records(folder):
    writer = ms.mindrecord.FileWriter(join(folder, "data.mindrecord"), overwrite=True)
    writer.add_schema({"value": {"type": "int32"}})
    writer.write_raw_data([{"value": VALUE}])
    writer.commit()
    (row,) = ms.dataset.MindDataset(join(folder, "data.mindrecord"))
    return row[0].asnumpy().item()


@on("ms")
def mindspore_summaries(folder):
    def write():
        with ms.train.SummaryRecord(join(folder, "summary"), file_suffix=f"_{VALUE}") as record:
            record.add_value("scalar", "loss", ms.Tensor(1.0))
            record.record(1)

    paths = new_files(folder, f"summary/*_{VALUE}", write)
    return VALUE if paths and os.path.getsize(paths[0]) else paths


if __name__ == "__main__":
    if FRAMEWORK == "ms":
        import mindspore as ms
    else:
        import tensorflow as tf
    for folder in FOLDERS:
        for way in WAYS["any"] + WAYS[FRAMEWORK]:
            print("READ", way.__name__, way(folder) == VALUE, flush=True)
