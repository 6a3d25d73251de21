"""The labelling tools whose exports are known by their columns, each a subclass of `Tool`."""

from sgn_tf._util.lazy import PartTable

TOOLS: PartTable = {
    "label studio": "sgn_tf.formats.tools.label_studio:LabelStudio",
    "prodigy": "sgn_tf.formats.tools.prodigy:Prodigy",
    "doccano": "sgn_tf.formats.tools.doccano:Doccano",
    "mturk": "sgn_tf.formats.tools.crowds:MechanicalTurk",
    "toloka": "sgn_tf.formats.tools.crowds:Toloka",
    "ground truth": "sgn_tf.formats.tools.ground_truth:GroundTruth",
    "labelbox": "sgn_tf.formats.tools.labelbox:Labelbox",
    "early labelbox": "sgn_tf.formats.tools.labelbox:EarlyLabelbox",
    "argilla": "sgn_tf.formats.tools.argilla:Argilla",
}
