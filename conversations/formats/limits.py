"""How much input is accepted. Each limit is far above what clients write."""

from conversations.errors import Refusal

MIB = 1024**2
GIB = 1024**3

# Formats with one record per line are streamed; the others are read whole.
STREAMED_FILE = 4 * GIB
WHOLE_FILE = 1 * GIB
LINE = 256 * MIB
NESTING = 200
ZIP_UNPACKED = 16 * GIB
ZIP_MEMBERS = 100_000
ZIP_NESTING = 3


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        bound = f"{limit // GIB} GiB" if limit >= GIB else f"{limit / MIB:g} MiB"
        raise Refusal(f"{what} is larger than the limit of {bound}.")
