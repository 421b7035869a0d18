"""The `aim` program. A hook or the plugin is answered before anything slow is imported."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from aim_site.hooks import answer

        answer.main(sys.argv[2:])
    elif sys.argv[1:] == ["live"]:
        from aim_site.live import asking

        asking.main()
    else:
        from aim_site import cli

        cli.main(prog_name="aim")


if __name__ == "__main__":
    main()
