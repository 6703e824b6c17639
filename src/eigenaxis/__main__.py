"""`python -m eigenaxis`."""

from eigenaxis.cli import main

if __name__ == "__main__":
    main()
