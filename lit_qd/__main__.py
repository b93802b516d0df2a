import sys

from lit_qd.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
