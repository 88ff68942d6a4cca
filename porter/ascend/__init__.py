"""What porter knows about Huawei Ascend: the TensorFlow adapter, and the host logs."""
