"""The encoding of a file that does not declare one."""

import codecs
import re
from contextlib import suppress

_CANDIDATES = ["utf_16", "gb18030"]
"""What Windows saves for porter's users, besides UTF-8. GB18030 is a superset of GBK.

Left to choose among all encodings, charset-normalizer takes most short GBK files for Big5.
"""
_MAX_NOISE = 1.0
"""At the default of 0.2, it refuses one in 30 short GBK files for their punctuation."""


def guess_encoding(data: bytes) -> str | None:
    """A codec that decodes `data` and drops its byte order mark, or None if no likely one does."""
    # charset-normalizer takes one short UTF-8 file in 70 for GBK, so it is not asked about those.
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8-sig"
    # It also takes `données` in Latin-1 for GBK. But Western letters seldom come in pairs.
    if not re.search(rb"[\x80-\xff]{2}", data):
        return None
    from charset_normalizer import from_bytes  # Slow to import.

    match = from_bytes(data, cp_isolation=_CANDIDATES, threshold=_MAX_NOISE).best()
    return codecs.lookup(match.encoding).name if match else None


def as_text(data: bytes) -> str:
    """For a file that porter only reads. A byte that cannot be decoded becomes U+FFFD."""
    return data.decode(guess_encoding(data) or "utf-8-sig", "replace")
