import gc
import os
import random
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
from tensorflow.python.util import tf_stack  # noqa: E402

from sgn_tf.training.tensorflow.memory import graphs_released  # noqa: E402
from tests.training.processes import spare_the_cores  # noqa: E402

spare_the_cores()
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
SHORTEST = ("tests/data/", "tests/formats/")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest files go first and the shortest last, so that the workers end together."""
    items.sort(key=lambda item: item.nodeid.partition("::")[0] not in LONGEST)
    items.sort(key=lambda item: item.nodeid.startswith(SHORTEST))


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Or every collection of garbage would search all that earlier files have left."""
    gc.collect()
    gc.freeze()
    with graphs_released():
        yield


@pytest.fixture(scope="module", autouse=True)
def plain_tracing(request):
    """TensorFlow notes the Python stack of each operation, which takes an eighth of tracing.

    The tests of exports keep that, since they look for its paths.
    """
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name not in ("serving", "release"):
            stack = tf_stack.extract_stack()
            patch.setattr(tf_stack, "extract_stack", lambda stacklevel: stack)
        yield


@pytest.fixture(autouse=True)
def seeded_layers():
    """A Keras layer draws its seed as it is made, which must not depend on the tests before."""
    random.seed(0)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SGN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def two_replicas():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
