"""The forms in which users keep their data, each a subclass of `Format`."""

from sgn_tf._util.lazy import PartTable

# The first that accepts a source reads it.
FORMATS: PartTable = {
    "digits": "sgn_tf.formats.digits:Digits",
    "published": "sgn_tf.papers.datasets.layouts:Published",
    "folders": "sgn_tf.formats.folders:Folders",
    "npz": "sgn_tf.formats.npz:Npz",
    "strings": "sgn_tf.formats.texts:Strings",
    "one text": "sgn_tf.formats.texts:OneText",
    "memory": "sgn_tf.formats.memory:InMemory",
    "frame": "sgn_tf.formats.sheets:Frame",
    "csv": "sgn_tf.formats.delimited:Delimited",
    "parquet": "sgn_tf.formats.parquet:Parquet",
    "xlsx": "sgn_tf.formats.xlsx:Workbook",
}
