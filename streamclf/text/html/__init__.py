"""Reads HTML as the text that a person would see."""

from streamclf.text.html.detection import visible_text
from streamclf.text.html.rendering import html_text

__all__ = ["html_text", "visible_text"]
