"""Link to the place that a snippet shows. page.js unfolds it, scrolls to it and marks it."""

from urllib.parse import urlencode

from conversations.index.snippets import Snippet

_MOST_MARKS = 8
_LONGEST_MARK = 200


def link_to(page: str, message_id: int, index: int, shown: Snippet) -> str:
    """Return the address that opens a page at a block of a message, and names the matches in it."""
    marks = dict.fromkeys(text[:_LONGEST_MARK] for text, is_match in shown.parts if is_match)
    place = {"at": message_id, "block": index, "mark": list(marks)[:_MOST_MARKS]}
    if shown.earlier:
        place["skip"] = shown.earlier
    return f"{page}?{urlencode(place, doseq=True)}#m{message_id}"
