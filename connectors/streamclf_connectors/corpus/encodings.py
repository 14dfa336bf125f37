"""Bytes to text, by a declared charset or a detected encoding."""

import codecs

import chardet
import webencodings

from streamclf.messages import well_formed

_DETECTED = ["ascii", "utf-8", "utf-16", "cp1252", "gb18030"]
"""With more code pages to choose from, short files are taken for the wrong one."""
_SUPERSETS = {"gbk": "gb18030", "euc_jp": "euc_jis_2004", "iso2022_jp": "iso2022_jp_2"}
"""Python's codecs of these names lack characters that the WHATWG Encoding Standard has."""


def detect_encoding(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        return "iso2022_jp_2" if b"\x1b$B" in content else "utf-8"
    found = chardet.detect(
        content,
        max_bytes=1 << 20,
        compat_names=False,
        include_encodings=_DETECTED,
        no_match_encoding=None,
    )["encoding"]
    if found is None or found == "ascii":
        return "utf-8"
    # Other encodings seldom form a UTF-8 sequence by chance, so these outweigh damaged bytes.
    text = content.decode("utf-8", "replace") if "utf" not in found else ""
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "utf-8" if beyond_ascii >= 2 * text.count("\ufffd") > 0 else found


def decode_text(content: bytes, charset: str | None, encoding: str | None = None) -> str:
    """Decode by the declared `charset`, or else `encoding`. Bad bytes cost only themselves."""
    codec = _codec(charset) or encoding or detect_encoding(content)
    # A stray byte in UTF-8 is nearly always a Western character that was pasted in.
    errors = "streamclf.cp1252" if codec.startswith("utf-8") else "replace"
    return well_formed(content.decode(codec, errors)).removeprefix("\ufeff")


def _codec(charset: str | None) -> str | None:
    """None for an unknown charset, and for ASCII, which programs declare whatever they send."""
    try:
        known = webencodings.lookup(charset or "")
        # Browsers refuse a few charsets that mail uses, and take UTF-16 without its mark.
        browser = known and known.name not in ("replacement", "utf-16le", "x-user-defined")
        codec = codecs.lookup(known.codec_info.name if browser else charset or "").name
        b"a".decode(codec, "replace")  # Raises unless it is a text encoding.
    except (LookupError, ValueError):
        return None
    return None if "ascii" in (charset or "").lower() else _SUPERSETS.get(codec, codec)


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("streamclf.cp1252", _as_cp1252)
