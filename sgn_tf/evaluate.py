"""`python -m sgn_tf.evaluate`."""

import sys

from sgn_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
