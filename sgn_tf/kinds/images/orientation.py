"""Turns an image upright by its EXIF orientation, with graph operations that an export can hold."""

import tensorflow as tf

_ORIENTATION = 0x0112
_ENTRY_BYTES = 12
_MOST_BYTES = 1 << 16  # as in a JPEG segment
# What stands before the EXIF data in JPEG, PNG and WebP, and how many bytes lie between them.
_MARKS = ((b"Exif\0\0", 0), (b"eXIf", 0), (b"EXIF", 4))


def upright(image: tf.Tensor, contents: tf.Tensor) -> tf.Tensor:
    """`image` [H, W, C] was decoded from the file `contents`."""
    orientation = _orientation(_exif_data(contents))

    def is_in(*values: int) -> tf.Tensor:
        return tf.reduce_any(tf.equal(orientation, tf.constant(values, tf.int64)))

    turned = tf.cond(is_in(5, 6, 7, 8), lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
    flips = tf.stack([is_in(3, 4, 7, 8), is_in(2, 3, 6, 7)])
    return tf.ensure_shape(tf.reverse(turned, tf.where(flips)[:, 0]), image.shape)


def _exif_data(contents: tf.Tensor) -> tf.Tensor:
    """The bytes from the TIFF header on, or none."""
    found = tf.constant(b"")
    for mark, gap in _MARKS:
        parts = tf.raw_ops.StringSplitV2(input=contents[None], sep=mark, maxsplit=1).values
        after = tf.concat([parts, [b"", b""]], axis=0)[1] + bytes(gap)
        data = tf.strings.substr(after, gap, _MOST_BYTES)
        # Compressed pixels may hold the mark by chance, but hardly the header too.
        is_header = tf.equal(tf.strings.substr(data, 0, 4), [b"II*\0", b"MM\0*"])
        found = tf.where(tf.reduce_any(is_header) & tf.equal(found, b""), data, found)
    return found


def _orientation(data: tf.Tensor) -> tf.Tensor:
    """From 1 to 8, or anything else where there is none."""
    values = tf.io.decode_raw(data + b"\0", tf.uint8)
    last = tf.size(values, tf.int64) - 1
    is_big_endian = tf.equal(values[0], ord("M"))

    def numbers(starts: tf.Tensor, size: int) -> tf.Tensor:
        """Past the end, as in damaged data, every byte reads as 0."""
        places = tf.minimum(starts[..., None] + tf.range(size, dtype=tf.int64), last)
        powers = [256**place for place in range(size)]
        little, big = tf.constant(powers, tf.int64), tf.constant(powers[::-1], tf.int64)
        weights = tf.where(is_big_endian, big, little)
        return tf.reduce_sum(tf.cast(tf.gather(values, places), tf.int64) * weights, axis=-1)

    directory = numbers(tf.constant(4, tf.int64), 4)
    entries = directory + 2 + _ENTRY_BYTES * tf.range(numbers(directory, 2))
    # An entry holds a tag, a type, a count and a value. Type 4 has four bytes, and 3 has two.
    is_long = tf.equal(numbers(entries + 2, 2), 4)
    stored = tf.where(is_long, numbers(entries + 8, 4), numbers(entries + 8, 2))
    return tf.reduce_max(stored * tf.cast(numbers(entries, 2) == _ORIENTATION, tf.int64))
