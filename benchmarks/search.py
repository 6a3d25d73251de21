"""The default search for SGN's alpha on digits with 40% symmetric noise.

    python -m benchmarks.search [--seeds 5]

Compares the winner, which noisy validation labels chose, with the trial that is best on the test
data. All searches share one process, whose peak memory is read after each trial.
"""

import argparse
import sys
from statistics import fmean, linear_regression
from typing import Any
from unittest import mock

import sgn_tf
from benchmarks.memory import peak_megabytes
from benchmarks.results import markdown

HEADER = ("Seed", "Winner's alpha", "Winner", "Best trial", "Worst trial", "Gap to the best")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5, help="each has its own noise and split")
    parser.add_argument("--epochs", type=int, help="default: that of training")
    arguments = parser.parse_args()

    rows, gaps, peaks = [], [], []
    for seed in range(arguments.seeds):
        result = measured_search(seed, arguments.epochs, peaks)
        accuracies = [100 * trial.test_accuracy for trial in result.trials if trial.score]
        winner = 100 * result.best.test_accuracy
        gaps.append(max(accuracies) - winner)
        figures = (f"{value:.1f}" for value in (winner, max(accuracies), min(accuracies), gaps[-1]))
        rows.append([str(seed), f"{result.best.settings['alpha']:.4f}", *figures])
    print(markdown(HEADER, rows))
    print(f"\nThe gap is {fmean(gaps):.1f} points on average, and {max(gaps):.1f} at most.")
    later = peaks[len(peaks) // 2 :]
    print(
        f"Peak memory is {peaks[0]:.0f} MB after the first trial and {peaks[-1]:.0f} MB after all "
        f"{len(peaks)}. Over the last {len(later)}, it grows by "
        f"{linear_regression(range(len(later)), later).slope:.1f} MB a trial."
    )
    print("MB after each trial:", *(f"{peak:.0f}" for peak in peaks), file=sys.stderr)


def measured_search(seed: int, epochs: int | None, peaks: list[float]) -> Any:
    search = sgn_tf.search  # starts TensorFlow quietly
    from sgn_tf.tuning import running, trials

    def run_trial(*arguments: Any) -> Any:
        trial = trials.run_trial(*arguments)
        peaks.append(peak_megabytes())
        return trial

    data = sgn_tf.load_dataset("digits", noise="symmetric:0.4", seed=seed)
    with mock.patch.object(running, "run_trial", run_trial):
        return search(data, seed=seed, epochs=epochs)


if __name__ == "__main__":
    main()
