"""The ways to train a MindSpore net. Each calls `end_step` with the loss of every batch."""

import device
import mindspore as ms
from device import ms_device

ms.device_context.cpu.op_tuning.threads_num(1)  # so that none spins while it waits
if device.SETTING:
    ms_device.install()


def _build(net):
    network, loss, optimizer = net.build()
    if device.SETTING:
        ms_device.place(network, optimizer)
    return network.set_train(), loss, optimizer


def graph(net, batches, end_step):
    class Report(ms.Callback):
        def on_train_step_end(self, context):
            end_step(context.original_args().net_outputs)

    ms.set_context(mode=ms.GRAPH_MODE)
    dataset = ms.dataset.GeneratorDataset(batches, ["x", "y"], shuffle=False)
    ms.Model(*_build(net)).train(1, dataset, Report())


def pynative(net, batches, end_step):
    ms.set_context(mode=ms.PYNATIVE_MODE)
    network, loss_of, optimizer = _build(net)

    def forward(x, y):
        return loss_of(network(x), y)

    differentiate = ms.value_and_grad(forward, None, optimizer.parameters)
    for batch in batches:
        loss, gradients = differentiate(*map(ms.Tensor, batch))
        optimizer(gradients)
        end_step(loss)
