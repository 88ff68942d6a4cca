"""The modules of `npu_bridge`, on TensorFlow 2."""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parents[4] / "tf1" / "npu_bridge")]
