"""Fine-tuning beside the frozen model, on Fashion-MNIST with 40% of its labels moved at random.

python -m benchmarks.fine_tuning [--backbone NAME --image-size N --last-blocks N]
"""

import argparse
import time

from benchmarks.datasets import fashion_mnist
from benchmarks.results import markdown
from sgn_tf import Classifier, load_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbone", default="hf://timm/resnet18.a1_in1k")
    parser.add_argument("--image-size", type=int, default=48)
    parser.add_argument("--last-blocks", type=int)
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--test-rows", type=int, default=10_000)
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    x, labels, *test = fashion_mnist(arguments.rows)
    data = load_dataset(x, labels, noise="symmetric:0.4")
    shared = {"backbone": arguments.backbone, "image_size": arguments.image_size}
    tuned = Classifier(**shared, fine_tune=True, last_blocks=arguments.last_blocks)
    contenders = {"Frozen": (Classifier(**shared), None), "Fine-tuned": (tuned, arguments.epochs)}
    lines = []
    for name, (model, epochs) in contenders.items():
        started = time.process_time()
        model.fit(data, epochs=epochs)
        minutes = (time.process_time() - started) / 60
        accuracy = model.evaluate(*(part[: arguments.test_rows] for part in test))["accuracy"]
        lines.append([name, f"{accuracy:.1%}", f"{minutes:.1f}"])
    print(markdown(["", "Test accuracy", "CPU minutes"], lines))


if __name__ == "__main__":
    main()
