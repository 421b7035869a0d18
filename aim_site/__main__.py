"""The `aim` program. A hook is answered before anything slow is imported."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from aim_site.hooks import answer

        answer.main(sys.argv[2:])
    else:
        from aim_site import cli

        cli.main(prog_name="aim")


if __name__ == "__main__":
    main()
