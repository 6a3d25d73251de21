"""The papers' datasets: TensorFlow Datasets, CIFAR-N, mini WebVision and Clothing1M."""

from sgn_tf.papers.datasets.layouts import check_layout, label_set_name, read_paper_source

__all__ = ["check_layout", "label_set_name", "read_paper_source"]
