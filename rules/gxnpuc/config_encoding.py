from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Location
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule
from porter.source.decoding import encode, encoding_name

_CHINESE = _examples.config("The chip", "芯片型号")


class ConfigEncoding(ConfigRule):
    """A config is not UTF-8.

    An editor on a Chinese Windows saves GBK, and PowerShell may save UTF-16. A UTF-8 byte order
    mark and CRLF line ends do no harm. The rest of the config is still checked.
    """

    code = "GX003"
    name = "config-encoding"
    why = "gxnpuc stops with a UnicodeDecodeError, even if only a comment is affected."
    bad = ({"config.yaml": _CHINESE["config.yaml"].encode("gbk")},)
    good = (_CHINESE,)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        document = config.document
        data = encode(document)
        try:
            data.decode()
        except UnicodeDecodeError as error:
            start = len(data[: error.start].decode(document.encoding, "ignore"))
            name = encoding_name(document)
            message = f"The config is {name}, so gxnpuc will refuse it; save it as UTF-8"
            yield Diagnostic(Location(document.path, document.span(start, start)), message)
