"""Boosted trees as tables, and as stock Keras layers that walk them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from keras import KerasTensor, ops

from sgn_tf.models.blocks import fixed_dense, fixed_table

_FIELDS = ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
_NEVER_EXCEEDED = np.finfo(np.float32).max


def forest_tables(boosters: Sequence[Any], num_classes: int) -> dict[str, np.ndarray]:
    """The mean of the boosters' scores, which must split on numbers that are never missing.

    A row of `nodes` holds an input's position, a threshold, and the row to go to if the input is
    at most that; otherwise the walk goes one row further. A leaf leads to itself.
    """
    nodes, roots, votes, size = [], [], [], 0
    # With two classes, one score s stands for (-s/2, s/2).
    directions = np.eye(num_classes) if num_classes != 2 else np.array([[-0.5, 0.5]])
    for booster in boosters:
        for number, tree in enumerate(_trees(booster)):
            nodes.append(_nodes(tree, size))
            roots.append(size)
            votes.append(directions[number % len(directions)] / len(boosters))
            size += len(nodes[-1])
    table = np.concatenate(nodes)
    return {
        "nodes": table[:, :3],
        "values": table[:, 3:],
        "roots": np.array(roots, np.float32),
        "votes": np.array(votes, np.float32),
    }


def forest_scores(inputs: KerasTensor, tables: Mapping[str, np.ndarray]) -> KerasTensor:
    """[B, K]. All trees take one step at a time together."""
    nodes, roots = tables["nodes"], tables["roots"]
    at, look_up = fixed_dense(inputs[:, :1], np.zeros((1, len(roots))), roots), fixed_table(nodes)
    # Reading from all rows laid end to end takes half the operations of `take_along_axis`.
    cells, ones = ops.reshape(inputs, [-1]), ops.ones_like(inputs[:, :1], "int32")
    starts = (ops.cumsum(ones, axis=0) - 1) * inputs.shape[1]
    for _ in range(_depth(nodes, roots)):
        position, threshold, lower = ops.unstack(look_up(at), 3, axis=-1)
        value = ops.take(cells, starts + ops.cast(position, "int32"), axis=0)
        at = lower + ops.cast(value > threshold, "float32")
    return fixed_dense(ops.squeeze(fixed_table(tables["values"])(at), -1), tables["votes"])


def _trees(booster: Any) -> Iterator[Mapping[str, np.ndarray]]:
    if hasattr(booster, "trees"):
        yield from booster.trees()
        return
    # This text is LightGBM's file format, and is read many times faster than its JSON.
    for tree in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        lines = dict(re.findall(r"^(\w+)=(.*)$", tree, re.MULTILINE))
        yield {name: np.array(lines[name].split(), float) for name in _FIELDS}


def _nodes(tree: Mapping[str, np.ndarray], start: int) -> np.ndarray:
    """The root, then the two children of each split, with the leaves' values in a fourth column."""
    positions, thresholds, left, right, values = (tree[name] for name in _FIELDS)
    # LightGBM numbers splits from 0 up, and leaves from -1 down.
    order = np.append(0 if len(left) else -1, np.column_stack([left, right])).astype(int)
    is_split, splits = order >= 0, order[order >= 0]
    nodes = np.zeros((len(order), 4), np.float32)
    nodes[:, 1], nodes[:, 2] = _NEVER_EXCEEDED, start + np.arange(len(order))
    nodes[~is_split, 3] = values[~order[~is_split]]
    nodes[is_split, :3] = np.column_stack(
        [positions[splits], _rounded_down(thresholds[splits]), start + 1 + 2 * splits]
    )
    return nodes


def _rounded_down(values: np.ndarray) -> np.ndarray:
    """Every float32 lies on the same side of the result as of the value."""
    rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def _depth(nodes: np.ndarray, roots: np.ndarray) -> int:
    depth, lower, level = 0, nodes[:, 2].astype(int), roots.astype(int)
    while len(splits := level[lower[level] != level]):
        depth, level = depth + 1, np.append(lower[splits], lower[splits] + 1)
    return depth
