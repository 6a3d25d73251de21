"""The devices that TensorFlow trains on."""

import functools
import os
import shutil
import sys
from contextlib import suppress

import tensorflow as tf

from sgn_tf._util.progress import log


@functools.cache
def prepare_gpus() -> None:
    """Lets memory grow as needed, and says so if the machine has a GPU that cannot be used."""
    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus if "TF_FORCE_GPU_ALLOW_GROWTH" not in os.environ else ():
        # Refused once the device is in use, or where the caller has divided it up.
        with suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not gpus and not is_hidden and _has_nvidia_gpu():
        remedy = (
            "On Windows, TensorFlow reaches a GPU only under WSL 2."
            if sys.platform == "win32"
            else "Install sgn_tf with its cuda extra, or set TF_CPP_MIN_LOG_LEVEL=0 to see why."
        )
        log.warning(f"TensorFlow cannot use this machine's NVIDIA GPU, so the CPU runs. {remedy}")


def _has_nvidia_gpu() -> bool:
    """A container may have the driver's tools without a GPU, so Linux is asked for a device."""
    if sys.platform == "win32":
        return shutil.which("nvidia-smi") is not None
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))) and bool(
        shutil.which("nvidia-smi")
    )


def describe_devices(strategy: tf.distribute.Strategy) -> str:
    """Such as "CPU", or "2 × NVIDIA L4"."""
    gpus, replicas = tf.config.get_visible_devices("GPU"), strategy.num_replicas_in_sync
    is_default = strategy is tf.distribute.get_strategy()
    name = "CPU"
    if gpus and (is_default or "GPU" in strategy.extended.worker_devices[0]):
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    return name if replicas == 1 else f"{replicas} × {name}"
