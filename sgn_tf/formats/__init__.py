"""The forms in which users keep their data, each a subclass of `Format`."""

from sgn_tf._util.lazy import PartTable

# The first that accepts a source reads it.
FORMATS: PartTable = {
    "digits": "sgn_tf.formats.digits:Digits",
    "published": "sgn_tf.papers.datasets.layouts:Published",
    "listed folders": "sgn_tf.formats.sheet_folders:ListedFolders",
    "shards": "sgn_tf.formats.sheet_folders:Shards",
    "folders": "sgn_tf.formats.folders:Folders",
    "npz": "sgn_tf.formats.npz:Npz",
    "strings": "sgn_tf.formats.texts:Strings",
    "one text": "sgn_tf.formats.texts:OneText",
    "memory": "sgn_tf.formats.memory:InMemory",
    "frame": "sgn_tf.formats.sheets:Frame",
    "label studio": "sgn_tf.formats.label_studio:LabelStudio",
    "jsonl": "sgn_tf.formats.json_records:JsonLines",
    "json": "sgn_tf.formats.json_records:JsonArray",
    "csv": "sgn_tf.formats.delimited:Delimited",
    "parquet": "sgn_tf.formats.parquet:Parquet",
    "xlsx": "sgn_tf.formats.xlsx:Workbook",
}
