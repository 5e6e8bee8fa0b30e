"""Reading a rendered page without a browser."""

import html
import re


def text(markup: str) -> str:
    """What a reader would see, with single spaces between elements."""
    markup = re.sub(r"(?s)<(style|script)>.*?</\1>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def element(markup: str, name: str) -> str:
    """The element with that id, which must hold no other of its tag."""
    found = re.search(rf'(?s)<(\w+)[^>]* id="{name}".*?</\1>', markup)
    assert found, f"no element has the id {name}"
    return found[0]


def rows(markup: str, table: str) -> list[str]:
    return [text(row) for row in re.findall(r"(?s)<tr data-key.*?</tr>", element(markup, table))]
