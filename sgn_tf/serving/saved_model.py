"""Writes and reads an export: a SavedModel, a Keras file and their metadata."""

from __future__ import annotations

import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import write_json
from sgn_tf.data.inputs import schema_of
from sgn_tf.data.options import ReadOptions
from sgn_tf.kinds.tables.categories import served_truths
from sgn_tf.runs import exports
from sgn_tf.runs.reading import Reading
from sgn_tf.serving.privacy import published, shareable
from sgn_tf.serving.servable import Servable, blanked
from sgn_tf.training.fitted import Fitted

_SIGNATURE, _AS_WRITTEN = "serving_default", "as_written"


def export_model(fitted: Fitted, destination: Path, private: bool = False) -> Path:
    """Writes the next version under `destination`, and returns its folder."""
    fitted, left_out = shareable(fitted, private)
    servable = Servable.of(fitted)
    packages = ("sgn-tf", "tensorflow", "keras")
    description = {
        "format_version": exports.FORMAT_VERSION,
        "class_names": list(servable.class_names),
        "target": servable.stored_target,
        "inputs": published(servable.inputs),
        "id_column": fitted.options.id_column,
        "verbatim": bool(fitted.reading.verbatim),
        "label_options": servable.label_options,
        "source_digest": servable.source_digest,
        "method": fitted.plan.method.name,
        "metrics": fitted.metrics,
        "left_out": left_out,
        "versions": {package: metadata.version(package) for package in packages},
    }

    def write(folder: Path) -> None:
        try:
            _save_graph(_signatures(servable), folder)
        except tf.errors.OpError as error:
            raise OSError(error.message) from error
        write_json(folder / exports.METADATA, description)
        _keras_model(fitted).save(folder / exports.KERAS_MODEL)

    return exports.add_version(destination.expanduser(), write)


def load_export(version: Path) -> Servable:
    description = exports.read_metadata(version)
    try:
        loaded = _load_graph(version)
    except (OSError, ValueError, LookupError, DecodeError, tf.errors.OpError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise SgnError(f"Cannot load the export in {version}: {cause}") from error
    signature = loaded.signatures[_SIGNATURE]
    return Servable(
        lambda request: signature(**request),
        tuple(description["class_names"]),
        description["inputs"],
        ReadOptions(
            id_column=description["id_column"],
            schema=schema_of(description["inputs"]),
            reading=Reading(verbatim=description.get("verbatim")),
        ),
        owner=loaded,
        stored_target=description.get("target"),
        dtypes={name: spec.dtype for name, spec in signature.structured_input_signature[1].items()},
        metrics=description.get("metrics", {}),
        label_options=description.get("label_options", {}),
        source_digest=description.get("source_digest"),
    )


def _load_graph(version: Path) -> tf.Module:
    if not set(str(version)) & set("[*?"):
        return tf.saved_model.load(str(version))
    # TensorFlow reads the path of the variables as a pattern.
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "version")
        link.symlink_to(version.resolve(), target_is_directory=True)
        return tf.saved_model.load(str(link))


def _signatures(servable: Servable) -> dict[str, Any]:
    """An input has one type, so words for yes and no need a signature of their own."""
    plain = servable.signature.get_concrete_function()
    columns = servable.inputs.get("columns", ())
    if not (names := [column["input"] for column in columns if column.get("yes_no")]):
        return {_SIGNATURE: plain}

    def classify(request: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        values, are_read = zip(*(served_truths(request[name]) for name in names), strict=True)
        numbers = {n: tf.cast(v, servable.dtypes[n]) for n, v in zip(names, values, strict=True)}
        reply, is_read = plain(request | numbers), tf.reduce_all(are_read, axis=0)
        return blanked(reply, ~is_read)

    (specs,) = servable.signature.input_signature
    specs = specs | {name: tf.TensorSpec([None], tf.string, name) for name in names}
    written = tf.function(classify, autograph=False).get_concrete_function(specs)
    return {_SIGNATURE: plain, _AS_WRITTEN: written}


def _save_graph(signatures: dict[str, Any], folder: Path) -> None:
    # Tracking the Keras model instead would also save a traced function for every layer.
    root = tf.Module()
    root.weights = list(signatures[_SIGNATURE].variables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures, options)
    _drop_xla_demands(folder / exports.GRAPH)


def _drop_xla_demands(path: Path) -> None:
    """Keras asks XLA to compile grouped convolutions, which a server without XLA then refuses.

    Only their gradients lack an ordinary kernel.
    """
    saved = SavedModel.FromString(path.read_bytes())
    demands = [
        part
        for function in saved.meta_graphs[0].graph_def.library.function
        for part in (function, *function.node_def)
        if "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b
    ]
    for part in demands:
        del part.attr["_XlaMustCompile"]
    if demands:
        path.write_bytes(saved.SerializeToString())
        (path.parent / "fingerprint.pb").unlink(missing_ok=True)  # optional, and now stale


def _keras_model(fitted: Fitted) -> keras.Model:
    """From decoded inputs to predictions."""
    inputs, encoded = fitted.plan.architecture.encoder.keras_inputs()
    found = fitted.served(encoded)
    if fitted.plan.target.gives_logits:
        found = keras.layers.Softmax(dtype="float32")(found)
    return keras.Model(inputs, found)
