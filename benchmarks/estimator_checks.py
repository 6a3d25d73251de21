"""scikit-learn's `check_estimator`, which trains too many models to be among the tests.

python -m benchmarks.estimator_checks
"""

import logging
from collections import Counter

from sklearn.utils.estimator_checks import check_estimator

from sgn_tf import SGNClassifier

_WEIGHTS = "a weight scales a row's loss, while a repeated row also changes batches and the split"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
}


def main() -> None:
    logging.getLogger("sgn_tf").setLevel(logging.ERROR)
    results = check_estimator(
        SGNClassifier(epochs=10), expected_failed_checks=EXPECTED_FAILURES, on_fail=None
    )
    for result in results:
        if result["status"] != "passed":
            print(result["status"], result["check_name"], str(result["exception"])[:300])
    print(dict(Counter(result["status"] for result in results)))
    raise SystemExit(any(result["status"] == "failed" for result in results))


if __name__ == "__main__":
    main()
