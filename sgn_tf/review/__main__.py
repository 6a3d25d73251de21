"""`python -m sgn_tf.review`."""

import sys

from sgn_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["review", *sys.argv[1:]]))
