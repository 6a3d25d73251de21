import gc
import os
import sysconfig

import pytest
from hypothesis import settings

from sgn_tf._util.startup import start_tensorflow

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ.pop("TF_CONFIG", None)
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]  # as if active
start_tensorflow()

import tensorflow as tf  # noqa: E402
from tensorflow.python.eager import context  # noqa: E402

# Idle threads would spin on the core that the other worker needs. There is no public switch.
context.context()._config = tf.compat.v1.ConfigProto(experimental={"disable_thread_spinning": True})
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

LONGEST = {
    f"tests/{name}.py"
    for name in (
        "test_defaults",
        "test_docs",
        "cli/test_papers",
        "cli/test_reproduce",
        "kinds/test_text",
        "methods/test_contract_runs",
        "methods/test_contract_steps",
        "training/test_resume",
        "training/test_workers",
    )
}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker is left alone with one at the end."""
    items.sort(key=lambda item: item.nodeid.partition("::")[0] not in LONGEST)


def pytest_collection_finish():
    gc.freeze()  # or every collection of garbage would search all that has been imported


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SGN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def two_replicas():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
