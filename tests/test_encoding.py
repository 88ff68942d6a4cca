"""Short files are where a guess goes wrong."""

import pytest

from porter.encoding import as_text, guess_encoding

TEXTS = [
    "层",
    "# 版本\r\nseed: 1\r\n",
    "# 保存label->index 的map\n",
    "signs: ['「', '」', '、', '。']\n",
    "rare: 字𠀀丂\n",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("text", TEXTS)
def test_a_short_file_reads_as_it_was_written(text, encoding):
    assert as_text(text.encode(encoding)) == text


@pytest.mark.parametrize("data", [b"name: caf\xe9\n", b"exclude: [donn\xe9es]\n", b"\xff\xfea\0b"])
def test_no_encoding_is_made_up_for_other_bytes(data):
    assert guess_encoding(data) is None
    assert "\ufffd" in as_text(data)
