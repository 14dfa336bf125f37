"""Bytes to text, by a declared charset or a detected encoding."""

import codecs

import chardet
import webencodings

from streamclf.messages import well_formed

_DETECTED = ["ascii", "utf-8", "utf-16", "cp1252", "gb18030"]
"""The encodings to detect. With more code pages, short files are often misjudged."""
_SUPERSETS = {"gbk": "gb18030", "euc_jp": "euc_jis_2004", "iso2022_jp": "iso2022_jp_ext"}
"""Python's codecs of these names lack characters that the WHATWG Encoding Standard has."""


def detect_encoding(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        escapes = b"\x1b" in content  # One byte is found many times as fast as three.
        return "iso2022_jp_ext" if escapes and b"\x1b$B" in content else "utf-8"
    found = chardet.detect(
        content,
        max_bytes=1 << 20,
        compat_names=False,
        include_encodings=_DETECTED,
        no_match_encoding=None,
    )["encoding"]
    if found is None or found == "ascii":
        return "utf-8"
    # Other encodings seldom form a UTF-8 sequence by chance, and Western ones hardly ever.
    text = content.decode("utf-8", "replace") if "utf" not in found else ""
    damaged = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - damaged
    return "utf-8" if sound * (4 if found == "cp1252" else 1) >= damaged > 0 else found


def decode_text(content: bytes, charset: str | None, encoding: str | None = None) -> str:
    """Decode by the declared `charset`, or else `encoding`. Bad bytes cost only themselves."""
    codec, valid = _codec(charset), is_utf8(content)
    if codec and valid and not content.isascii():
        codec = "utf-8"  # Mail is often mislabelled, and is not valid UTF-8 by chance.
    elif codec is None or (codec == "utf-8" and not valid):
        codec = encoding or detect_encoding(content)
    return well_formed(content.decode(codec, "streamclf.mend")).removeprefix("\ufeff")


def is_utf8(content: bytes) -> bool:
    return content.decode("utf-8", "ignore").encode() == content


def _codec(charset: str | None) -> str | None:
    """Return a charset's codec. None if unknown, or ASCII, which senders declare for anything."""
    try:
        known = webencodings.lookup(charset or "")
        # Browsers refuse a few charsets that mail uses, and take UTF-16 without its mark.
        browser = known and known.name not in ("replacement", "utf-16le", "x-user-defined")
        codec = codecs.lookup(known.codec_info.name if browser else charset or "").name
        b"a".decode(codec, "streamclf.mend")  # Raises unless it is a text encoding.
    except (LookupError, ValueError):
        return None
    return None if "ascii" in (charset or "").lower() else _SUPERSETS.get(codec, codec)


def _mend(error: UnicodeError) -> tuple[str, int]:
    """Reads Windows's additions to a charset, such as ① and €, and Western bytes amid UTF-8."""
    assert isinstance(error, UnicodeDecodeError)
    bad = error.object[error.start : error.end]
    if error.encoding == "iso2022_jp_ext" and len(bad) == 2:
        return bytes(byte | 0x80 for byte in bad).decode("euc_jis_2004", "replace"), error.end
    western = error.encoding == "utf-8" or bad == b"\x80"
    return bad.decode("cp1252", "replace") if western else "\ufffd", error.end


codecs.register_error("streamclf.mend", _mend)
