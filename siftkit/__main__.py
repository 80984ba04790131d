import sys


def main() -> None:
    try:
        from siftkit.cli.main import main as run
    except KeyboardInterrupt:  # before the command's own handling has loaded
        sys.exit(130)
    run()


if __name__ == "__main__":
    main()
