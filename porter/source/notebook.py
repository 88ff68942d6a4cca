"""A Jupyter notebook, read as one script: its Python cells in order."""

import json
import re
from typing import Any

from porter.source.document import PAGE_BREAK, Cell, Document, Notebook
from porter.source.errors import SourceError
from porter.source.limits import admit_code, admit_json
from porter.source.magics import masked

_BETWEEN_CELLS = f"{PAGE_BREAK}\n"
_OTHER_KERNELS = re.compile(r"ir|swift|bash|scala|java|javascript|rust|octave|(julia|xcpp)[-.\d]*")


def as_script(file: Document) -> Document:
    """The code in a notebook's JSON. Raises `SourceError`."""
    sources = _python_sources(_load(file.text))
    admit_code("\n".join(sources.values()))
    cells: list[Cell] = []
    start, line = 0, 1
    for number, source in sources.items():
        if (code := masked(source)) is None:
            continue
        newline = "\r\n" if "\r\n" in code else "\n"
        code += "" if code.endswith(("\n", "\r")) else newline
        cells.append(Cell(number, source, start, line, code))
        start += len(code + _BETWEEN_CELLS)
        line += len(Document(file.path, code).lines) + 1
    text = "".join(cell.code + _BETWEEN_CELLS for cell in cells)
    return Document(file.path, text, file.encoding, file.bom, Notebook(file.text, cells))


def _load(text: str) -> dict[str, Any]:
    admit_json(text)
    try:
        notebook = json.loads(text)
    except json.JSONDecodeError as error:
        if conflict := re.search(r"(?m)^<{7} ", text):
            line = text.count("\n", 0, conflict.start()) + 1
            raise _broken("it has an unresolved merge conflict", line) from None
        if text.startswith("version https://git-lfs"):
            raise _broken("it is a Git LFS pointer; run `git lfs pull`") from None
        if not text.strip():
            raise _broken("the file is empty") from None
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _broken(f"it is not valid JSON ({reason})", error.lineno, error.colno) from None
    except RecursionError:
        raise SourceError("too-complex", "The notebook's JSON is nested too deeply") from None
    except ValueError:
        raise _broken("it holds a number that is too long") from None
    if isinstance(notebook, dict) and "worksheets" in notebook:
        raise _broken("its format is older than version 4; open and save it in Jupyter")
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise _broken("it has no list of cells")
    return notebook


def _python_sources(notebook: dict[str, Any]) -> dict[int, str]:
    if not _is_python(_language(notebook.get("metadata"))):
        return {}
    sources = {}
    for number, cell in enumerate(notebook["cells"], 1):
        if not (kind := _text_at(cell, "cell_type")):
            raise _broken(f"cell {number} has no `cell_type`")
        if kind == "code" and _is_python(_text_at(cell, "metadata", "vscode", "languageId")):
            source = cell.get("source")
            parts = source if isinstance(source, list) else [source]
            if not all(isinstance(part, str) for part in parts):
                raise _broken(f"the source of cell {number} is not text")
            sources[number] = "".join(parts)
    return sources


def _language(metadata: object) -> str:
    """Colab may record only the kernel's name, which for Python can be any environment's."""
    kernel = _text_at(metadata, "kernelspec", "name")
    return (
        _text_at(metadata, "kernelspec", "language")
        or _text_at(metadata, "language_info", "name")
        or (kernel if _OTHER_KERNELS.fullmatch(kernel) else "")
    )


def _is_python(language: str) -> bool:
    return not language or "python" in language.lower()


def _text_at(value: object, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def _broken(reason: str, line: int = 1, column: int = 1) -> SourceError:
    return SourceError("unreadable-file", f"Cannot read the notebook: {reason}", line, column)
