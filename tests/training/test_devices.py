"""What can be shown of GPUs without one."""

import numpy as np
import tensorflow as tf

from sgn_tf import methods
from sgn_tf.ops.gaussian import tfp_nll
from sgn_tf.training.tensorflow import devices
from tests.support import Stepper, blobs


def test_xla_on_two_replicas_takes_the_same_step(two_replicas):
    inputs, labels = blobs(24)
    plain = Stepper(methods.SGN(), inputs, labels, batch_norm=True)
    compiled = Stepper(
        methods.SGN(), inputs, labels, two_replicas, batch_norm=True, jit_compile=True
    )
    plain.step([0, 1, 2, 3, 4])
    compiled.step([0, 1, 2], [3, 4])
    for name, value in plain.state().items():
        np.testing.assert_allclose(compiled.state()[name], value, atol=1e-5, err_msg=name)


def test_the_reference_likelihoods_gradient_needs_no_svd():
    @tf.function(autograph=False)
    def gradient(factor):
        return tf.gradients(tfp_nll(factor + 1, factor * 0, factor), factor)

    graph = gradient.get_concrete_function(tf.ones([2, 3])).graph
    kinds = {operation.type for operation in graph.get_operations()}
    assert "Cholesky" in kinds and "Svd" not in kinds


def test_a_gpu_that_cannot_be_used_is_named_unless_it_was_hidden(monkeypatch, caplog):
    monkeypatch.setattr(devices, "_has_nvidia_gpu", lambda: True)
    devices.prepare_gpus.__wrapped__()
    assert not caplog.text
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.prepare_gpus.__wrapped__()
    assert "cannot use this machine's NVIDIA GPU" in caplog.text


def test_replicas_are_counted(two_replicas):
    assert devices.describe_devices(two_replicas) == "2 × CPU"
