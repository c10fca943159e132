"""`paramixel` and `python -m paramixel`."""

from paramixel.cli.supervisor import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
