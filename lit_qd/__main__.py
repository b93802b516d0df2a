import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # `python -m` puts the working folder there, and it may be someone else's.

    from lit_qd.cli.main import main

    sys.exit(main())
