"""`python -m sgn_tf.check`."""

import sys

from sgn_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["check", *sys.argv[1:]]))
