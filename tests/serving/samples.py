"""Small inputs of every kind, and models that cost no training."""

import numpy as np
import pandas as pd
from PIL import Image

from sgn_tf.methods.base import METHODS
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import ModelOptions, Training
from sgn_tf.training.fitted import Fitted
from sgn_tf.training.plan import Plan
from tests.miniature import picture

BUILT_IN = sorted(name for name, kind in METHODS.items() if kind.__module__.startswith("sgn_tf."))
ANIMALS = ("cat", "dog", "hérisson")
FORMS = (("RGB", "jpg"), ("L", "jpg"), ("RGB", "png"), ("L", "png"), ("RGBA", "png"))


def untrained(dataset, method="sgn", **options):
    """Random weights give probabilities far from 0 and 1, in which every difference shows."""
    training = Training(epochs=2, batch_size=16)
    plan = Plan.choose(Request(METHODS[method](), ModelOptions(**options), training), dataset)
    return Fitted(plan, plan.build_model(None, 1.0), [], {}, {})


def write_photos(root, each=5, forms=FORMS):
    """Class folders of images in `forms`, some smaller and some larger than any network reads."""
    rng, paths = np.random.default_rng(0), []
    for label, name in enumerate(ANIMALS):
        (root / name).mkdir(parents=True)
        for number in range(each):
            mode, suffix = forms[number % len(forms)]
            pixels = picture(label, rng, rng.integers(9, 70, 2))
            pixels[: len(pixels) // 3, : pixels.shape[1] // 2] //= 2  # so that a turn shows
            image = Image.fromarray(pixels).convert(mode)
            if mode == "RGBA":
                image.putalpha(Image.fromarray(rng.integers(0, 256, pixels.shape[:2], np.uint8)))
            paths.append(root / name / f"{number}.{suffix}")
            image.save(paths[-1])
    return paths


def parcels(rows=90):
    """A table with gaps, and with column names that a SavedModel keeps, alters and refuses."""
    rng, labels = np.random.default_rng(0), np.arange(rows) % 3
    frame = pd.DataFrame(
        {
            "parcel": [f"p{row}" for row in range(rows)],
            "Length": (10 * labels + rng.normal(size=rows)).round(2),
            "weight (kg)": (20 - 5 * labels + rng.normal(size=rows)).round(2),
            "box.depth-2": rng.integers(1, 9, rows),
            "class": np.array(["Zürich", "Oslo", "São Paulo"])[
                (labels + (rng.random(rows) < 0.2)) % 3
            ],
            "label": np.array(["007", "NA", "large"])[labels],
        }
    )
    frame.loc[::11, "weight (kg)"] = np.nan
    return frame
