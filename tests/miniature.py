"""Miniature copies of the published datasets' layouts, and of pretrained models."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

CLOTHING_CLASSES = (
    *("T-Shirt", "Shirt", "Knitwear", "Chiffon", "Sweater", "Hoodie", "Windbreaker"),
    *("Jacket", "Downcoat", "Suit", "Shawl", "Dress", "Vest", "Underwear"),
)


def picture(label, rng, shape=(24, 32)):
    """Noise around a colour that only this class has."""
    colour = np.random.default_rng(label).integers(30, 226, 3)
    return (colour + rng.integers(-20, 21, (*shape, 3))).astype(np.uint8)


def _save_picture(path, label, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(label, rng, rng.integers(24, 40, 2))).save(path, "JPEG")


def _write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def synset(label):
    return f"n{1440764 + label:08d}"


def webvision(root, *, per_class=1, imagenet=False):
    """WebVision's tree for 50 classes. The lists go on to class 52, without images."""
    root, rng = Path(root), np.random.default_rng(0)
    train = [
        (f"google/q{label + 1:04d}/{number}.jpg", label)
        for label in range(53)
        for number in range(per_class)
    ]
    validation = [(f"val{at + 1:06d}.jpg", label) for at, label in enumerate(rng.permutation(53))]
    test = [(f"{synset(label)}/ILSVRC2012_val_{label:08d}.JPEG", label) for label in range(53)]
    for folder, entries in ((root, train), (root / "val_images_256", validation)):
        for path, label in entries:
            if label < 50:
                _save_picture(folder / path, label, rng)
    for path, label in test if imagenet else ():
        _save_picture(root / "imagenet/val" / path, label, rng)
    _write_lines(root / "info/train_filelist_google.txt", (f"{p} {y}" for p, y in train))
    _write_lines(root / "info/val_filelist.txt", (f"{p} {y}" for p, y in validation))
    _write_lines(root / "info/synsets.txt", (f"{synset(y)} kind {y}, other" for y in range(53)))
    return root


def clothing1m(root, *, per_class=2):
    """Clothing1M's tree. Class 0 has three times the training images, so it needs balancing."""
    root, rng = Path(root), np.random.default_rng(0)
    classes = list(range(len(CLOTHING_CLASSES)))
    splits = {
        "noisy_train": [0, 0, *classes] * per_class,
        "clean_val": classes,
        "clean_test": classes,
    }
    noisy, clean = [], []
    for folder, (split, labels) in enumerate(splits.items()):
        paths = [f"images/{folder}/{y:02d}/{number},{y}.jpg" for number, y in enumerate(labels)]
        _write_lines(root / f"{split}_key_list.txt", paths)
        for path, label in zip(paths, labels, strict=True):
            _save_picture(root / path, label, rng)
            if split == "noisy_train":
                noisy.append(f"{path} {label}")
            else:
                # As in the real files, images with a clean label can have a noisy one too.
                clean.append(f"{path} {label}")
                noisy.append(f"{path} {(label + 1) % len(classes)}")
    _write_lines(root / "noisy_label_kv.txt", reversed(noisy))
    _write_lines(root / "clean_label_kv.txt", reversed(clean))
    _write_lines(root / "category_names_eng.txt", CLOTHING_CLASSES)
    return root


def prepare_tfds(data_dir, name, features, splits):
    """Prepares `tfds:name` in `data_dir` from lists of examples, which TFDS shuffles."""
    from sgn_tf.papers.datasets.tfds import import_tfds

    tfds = import_tfds()
    return tfds.dataset_builders.store_as_tfds_dataset(
        name=name,
        version="3.0.2",
        features=tfds.features.FeaturesDict(features),
        split_datasets={split: list(enumerate(examples)) for split, examples in splits.items()},
        data_dir=str(data_dir),
        download_config=tfds.download.DownloadConfig(try_download_gcs=False),
    )


def cifar(data_dir, *, num_classes=10, count=100):
    """Prepares tfds:cifar10 or tfds:cifar100. Returns training images and labels, unshuffled."""
    from sgn_tf.papers.datasets.tfds import import_tfds

    kinds, rng = import_tfds().features, np.random.default_rng(0)
    features = {
        "id": kinds.Text(),
        "image": kinds.Image(shape=(32, 32, 3)),
        "label": kinds.ClassLabel(names=[f"class {label}" for label in range(num_classes)]),
    }
    splits = {
        split: [
            {"id": f"{split}_{at:05d}", "image": picture(label, rng, (32, 32)), "label": label}
            for at, label in enumerate(rng.permutation(size) % num_classes)
        ]
        for split, size in (("train", count), ("test", 20))
    }
    prepare_tfds(data_dir, f"cifar{num_classes}", features, splits)
    return tuple(np.array([row[key] for row in splits["train"]]) for key in ("image", "label"))


def torch_save(path, value, *, legacy=False):
    """Writes what `torch.save` writes for a value that holds no tensors."""
    if legacy:
        platform = {"protocol_version": 1001, "little_endian": True, "type_sizes": {"int": 4}}
        parts = (0x1950A86A20F9469CFC6C, 1001, platform, value, [])
        Path(path).write_bytes(b"".join(pickle.dumps(part, protocol=2) for part in parts))
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", pickle.dumps(value, protocol=2))
            archive.writestr("archive/version", "3\n")
    return path


def preset(folder, *, kind="dinov2", seed=0):
    """Saves a tiny keras-hub backbone with random weights, and returns it."""
    import keras
    import keras_hub

    keras.utils.set_random_seed(seed)
    if kind == "dinov2":
        model = keras_hub.models.DINOV2Backbone(
            patch_size=8,
            num_layers=1,
            hidden_dim=8,
            num_heads=2,
            intermediate_dim=16,
            image_shape=(32, 32, 3),
            position_embedding_shape=(48, 48),
        )
    else:
        model = keras_hub.models.ResNetBackbone(
            input_conv_filters=[64],
            input_conv_kernel_sizes=[3],
            stackwise_num_filters=[64],
            stackwise_num_blocks=[1],
            stackwise_num_strides=[1],
            block_type="basic_block",
        )
    model.save_to_preset(str(folder))
    return model
