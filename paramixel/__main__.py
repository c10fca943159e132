"""`paramixel` and `python -m paramixel`."""

import gc


def main() -> None:
    gc.disable()  # Our own imports make no garbage. The main process turns it on again.
    from paramixel.cli import supervisor

    supervisor.main()


if __name__ == "__main__":
    main()
