from porter.lint.rule import ToolRule


class UnreadableFile(ToolRule):
    """The file cannot be read as text.

    Permission was denied, the file holds null bytes, or its bytes do not fit its byte order mark. A
    notebook or a config must also be in UTF-8, UTF-16 or GBK.
    """

    code = "PTR004"
    name = "unreadable-file"
    why = "Nothing in the file could be checked."
    source = "The operating system, and Python's codecs."
    bad = ("epochs = 1\0\n",)
    good = ("epochs = 1\n",)
