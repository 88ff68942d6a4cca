"""Bytes to text and back."""

import codecs
import tokenize
from contextlib import suppress
from pathlib import Path

from porter.encoding import as_text, guess_encoding
from porter.source.document import NOTEBOOK_SUFFIX, Document
from porter.source.errors import SourceError, describe
from porter.source.limits import admit_file, max_bytes
from porter.source.notebook import as_script

_HEAD_BYTES = 2**16
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
"""A document keeps its mark and its byte order, so that it is saved with the same."""
_NAMES = {"gb18030": "GBK", "iso8859-1": "Latin-1", "utf-16-le": "UTF-16", "utf-16-be": "UTF-16"}


def read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes(path) + 1)
    except OSError as error:
        raise SourceError("unreadable-file", f"Cannot read the file: {describe(error)}") from None
    return decode(path, data)


def glimpse(path: Path) -> Document:
    """The start of a file that `read` refuses, which is enough to tell what kind it is."""
    with path.open("rb") as file:
        return Document(path, as_text(file.read(_HEAD_BYTES)))


def decode(path: Path, data: bytes) -> Document:
    admit_file(path, data)
    if path.suffix not in ("", ".py"):
        document = _document(path, data, guess_encoding(data) or "utf-8")
        return as_script(document) if path.suffix == NOTEBOOK_SUFFIX else document
    with suppress(SyntaxError, LookupError, SourceError):
        return _document(path, data, _python_encoding(data))
    # Python will refuse this script, but it can be checked. Latin-1 keeps any byte through a fix.
    return _document(path, data, guess_encoding(data) or "latin-1")


def encode(document: Document) -> bytes:
    return document.bom + document.stored.encode(document.encoding)


def encoding_name(document: Document) -> str:
    """As an editor shows it."""
    return _NAMES.get(document.encoding, document.encoding.upper())


def encoding_error(document: Document) -> SourceError | None:
    """Why Python will refuse the encoding of a script that porter could decode, if it will."""
    actual, data = encoding_name(document), encode(document)
    if document.notebook:
        message = f"The notebook is {actual}, so Jupyter will refuse it; save it as UTF-8"
        return None if actual == "UTF-8" else SourceError("wrong-encoding", message)
    try:
        data.decode(_python_encoding(data))
    except (SyntaxError, LookupError):
        problem = "contradicts the byte order mark, or " if document.bom else ""
        message = f"The coding line {problem}names no known encoding, so Python will not run it"
        return SourceError("wrong-encoding", f"{message}; correct it")
    except UnicodeDecodeError as error:
        remedy = "" if document.bom else ", or name its encoding in a coding line"
        message = (
            f"The file is not {error.encoding.upper()} but seems to be {actual}, so Python will "
            f"not run it; save it as UTF-8{remedy}"
        )
        return SourceError("wrong-encoding", message)
    return None


def _python_encoding(data: bytes) -> str:
    """By the byte order mark or the coding line. Raises `SyntaxError` if that line is wrong."""
    # Unlike the interpreter, `tokenize` refuses a coding line that is not itself valid UTF-8.
    lines = data[:_HEAD_BYTES].decode(errors="replace").encode().splitlines(keepends=True)
    return tokenize.detect_encoding(iter(lines).__next__)[0]


def _document(path: Path, data: bytes, encoding: str) -> Document:
    bom = next(filter(data.startswith, _BOMS), b"")
    encoding = _BOMS.get(bom) or codecs.lookup(encoding).name.removesuffix("-sig")
    body = data.removeprefix(bom)
    try:
        return Document(path, body.decode(encoding), encoding, bom)
    except UnicodeError as error:
        start = getattr(error, "start", 0)
    message = (
        f"Cannot decode the file: byte 0x{body[start]:02x} is not valid {encoding.upper()}; "
        "save it as UTF-8"
    )
    raise SourceError("unreadable-file", message, body.count(b"\n", 0, start) + 1)
