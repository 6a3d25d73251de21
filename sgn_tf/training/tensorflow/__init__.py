"""What only TensorFlow has: tf.data, replicas and fast paths."""
