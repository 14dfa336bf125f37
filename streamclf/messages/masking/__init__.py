"""Replaces card numbers, IBANs, e-mail addresses and phone numbers by placeholders."""

from streamclf.messages.masking.masker import Masker

__all__ = ["Masker"]
