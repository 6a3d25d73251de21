"""Plots SGN and cross-entropy over training, with the share of wrong labels that each has learned.

Both follow the SGN paper's CIFAR-10 recipe, scaled to this run, with a dense network on part of
Fashion-MNIST's training file. True labels reach only the plot.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.results import markdown, stored
from sgn_tf._util.startup import start_tensorflow

ROWS, TEST_ROWS, EPOCHS, NOISE = 10_000, 5_000, 100, "symmetric:0.4"
NAMES = {"sgn": "SGN", "ce": "Cross-entropy"}
PANELS = {
    "test_accuracy": "Accuracy on unseen images",
    "memorised": "Wrong labels memorised",
}


def read_images(folder):
    pixels, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, -1, header)
        for name, header in (("train-images-idx3-ubyte.gz", 16), ("train-labels-idx1-ubyte.gz", 8))
    )
    return pixels.reshape(-1, 28, 28), labels


def measure(method, folder):
    start_tensorflow()
    import keras

    from sgn_tf.cli.config import read_gin
    from sgn_tf.cli.lookup import find_config
    from sgn_tf.cli.rescaling import rescaled

    images, true = read_images(folder)
    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: f"{scratch}/{name}.npz" for name in ("data", "test_data")}
        np.savez(paths["data"], x=images[:ROWS], y=true[:ROWS])
        np.savez(paths["test_data"], x=images[-TEST_ROWS:], y=true[-TEST_ROWS:])
        flags = {
            f"load_dataset.{name}": value for name, value in (paths | {"noise": NOISE}).items()
        }
        flags |= {"Classifier.method": method, "Classifier.backbone": "mlp"}
        flags |= {"fit.epochs": EPOCHS, "fit.augmentation": "none"}
        recipe = read_gin(find_config("cifar10", shipped=True), [], flags)
        dataset = recipe.load_dataset()
        is_wrong = dataset.train.labels != true[dataset.train.rows]
        wrong = np.float32(images[dataset.train.rows[is_wrong], :, :, None])

        class Memorised(keras.callbacks.Callback):
            def on_epoch_end(self, epoch, logs):
                predicted = np.argmax(self.model(wrong), axis=1)
                logs["memorised"] = float(np.mean(predicted == dataset.train.labels[is_wrong]))

        run = Path(scratch, "run")
        history = rescaled(recipe, dataset).run(dataset, run, callbacks=[Memorised()]).history
    curves = {name: [round(100 * epoch[name], 2) for epoch in history] for name in PANELS}
    return curves | {"rows": len(is_wrong), "wrong": int(is_wrong.sum())}


def plot(results, path):
    from matplotlib.figure import Figure

    from sgn_tf._util.plots import save_figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        for method, curves in results.items():
            axes.plot(range(1, len(curves[name]) + 1), curves[name], label=NAMES[method])
        axes.set(title=title, xlabel="Epoch", ylabel="Percent", ylim=(0, 102))
    figure.axes[0].legend(loc="lower right", frameon=False)
    save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds Fashion-MNIST's .gz files")
    parser.add_argument("--results", type=Path, default=Path("runs/memorisation"))
    parser.add_argument("--picture", type=Path, default=Path("docs/memorisation.png"))
    arguments = parser.parse_args()
    results = {
        method: stored(
            arguments.results / f"{method}.json", lambda m=method: measure(m, arguments.folder)
        )
        for method in NAMES
    }
    plot(results, arguments.picture)
    rows = []
    for method, curves in results.items():
        accuracy = curves["test_accuracy"]
        best = f"{max(accuracy):.1f}% in epoch {np.argmax(accuracy) + 1}"
        rows.append(
            [NAMES[method], f"{accuracy[-1]:.1f}%", best, f"{curves['memorised'][-1]:.1f}%"]
        )
    print(markdown(["Method", "Final accuracy", "Best accuracy", "Wrong labels memorised"], rows))
    print("{wrong:,} of {rows:,} training labels are wrong.".format(**results["sgn"]))


if __name__ == "__main__":
    main()
