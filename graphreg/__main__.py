"""``python -m graphreg`` is the ``graphreg`` command."""

from graphreg.cli import main

if __name__ == "__main__":
    main()
