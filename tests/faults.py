"""Small datasets of every kind, with faults planted at known rows."""

import numpy as np
import pandas as pd
from PIL import Image

from sgn_tf import load_dataset

ROWS = 120
# The rows that follow the sound ones: copies of rows 0 and 1, and near copies of rows 2 and 3.
# The second of each two has another label.
EXACT, EXACT_CONFLICT, NEAR, NEAR_CONFLICT, BLANK = range(ROWS, ROWS + 5)
# The first two test rows are a copy of one training row and a near copy of another.
LEAKED = (10, 11)


def photograph(rng, side=48):
    coarse = rng.integers(256, size=(6, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


class Tables:
    def fresh(self, rng):
        return {
            "city": f"c{rng.integers(5)}",
            **dict(zip("abcdef", rng.normal(size=6), strict=True)),
        }

    def near(self, row):
        return {n: cell.upper() if n == "city" else round(cell, 3) for n, cell in row.items()}

    def blank(self):
        return {"city": "", **dict.fromkeys("abcdef", np.nan)}

    def data(self, examples, labels, folder):
        return pd.DataFrame(examples).assign(label=labels)


class Texts(Tables):
    def fresh(self, rng):
        return {"text": " ".join(map("".join, rng.choice(list("adeilmnost"), (30, 3))))}

    def near(self, row):
        return {"text": f"  {row['text'].title()}, thanks!"}

    def blank(self):
        return {"text": ""}


class Arrays:
    def fresh(self, rng):
        return rng.normal(size=(12, 12)).astype(np.float32)

    def near(self, values):
        return values.round(1)

    def blank(self):
        return np.zeros((12, 12), np.float32)

    def data(self, examples, labels, folder):
        return np.array(examples), labels


class ImageArrays(Arrays):
    def fresh(self, rng):
        return photograph(rng)

    def near(self, image):
        return image.resize((30, 30)).resize(image.size)

    def blank(self):
        return Image.new("RGB", (48, 48), (90, 0, 30))


class ImageFiles(ImageArrays):
    def near(self, image):
        return image.resize((100, 100))

    def data(self, examples, labels, folder):
        folder.mkdir(parents=True)
        names = [f"{n}.{'png' if image.width == 48 else 'jpg'}" for n, image in enumerate(examples)]
        for name, image in zip(names, examples, strict=True):
            image.save(folder / name, quality=40)
        pd.DataFrame({"path": names, "label": labels}).to_csv(folder / "list.csv", index=False)
        return folder / "list.csv"


MAKERS = {kind.__name__: kind() for kind in (Tables, Texts, Arrays, ImageArrays, ImageFiles)}


def planted(kind, folder, *, is_sound=False, **options):
    maker, rng = MAKERS[kind], np.random.default_rng(0)
    train, test = ([maker.fresh(rng) for _ in range(count)] for count in (ROWS, 12))
    labels = [row % 3 for row in range(ROWS)]
    if not is_sound:
        train += [*train[:2], *map(maker.near, train[2:4]), maker.blank()]
        labels += [0, 2, 2, 1, 0]
        test[:2] = train[LEAKED[0]], maker.near(train[LEAKED[1]])
    test_data = maker.data(test, labels[:12], folder / "test")
    return load_dataset(maker.data(train, labels, folder / "train"), test_data=test_data, **options)
