"""`python -m sgn_tf.inspect`."""

import sys

from sgn_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["inspect", *sys.argv[1:]]))
