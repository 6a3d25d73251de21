"""How training's time, memory and weights grow with the classes, on 8,000 rows.

python -m benchmarks.class_growth
"""

import multiprocessing
import time

from benchmarks.extremes import clusters
from benchmarks.memory import peak_megabytes
from benchmarks.results import markdown
from sgn_tf._util.startup import start_tensorflow

ROWS, INPUTS, EPOCHS = 8_000, 32, 3


def measure(classes: int) -> list[str]:
    start_tensorflow()
    from sgn_tf.classifier import Classifier, trained_model

    data, started = clusters(ROWS, classes, INPUTS, 2.0, test_rows=1_000), time.process_time()
    fitted = trained_model(Classifier().fit(data, epochs=EPOCHS))
    assert fitted
    figures = classes, fitted.model.count_params(), time.process_time() - started, peak_megabytes()
    return [f"{figure:,.0f}" for figure in figures]


def main() -> None:
    # A process each, so that the peaks are their own.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        lines = pool.map(measure, (400, 4_000), chunksize=1)
    print(markdown(["Classes", "Weights", "CPU seconds", "Peak memory, MB"], lines))


if __name__ == "__main__":
    main()
