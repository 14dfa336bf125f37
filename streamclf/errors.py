"""Errors that the user can put right. Each message gives the cause and the remedy."""


class StreamclfError(Exception):
    """Shown as one message, without a traceback. The command exits 1."""


class SettingsError(StreamclfError, ValueError):
    """A setting is unknown, out of range or at odds with another. The command exits 2."""


class StateError(StreamclfError):
    """Saved state is missing, damaged or too new. It is left as it was found."""


class ClassLimitError(StreamclfError, ValueError):
    """A label would bring more classes than the model may hold. Nothing was learned."""


class EditError(StreamclfError):
    """An edit matches nothing, or needs to be confirmed. Nothing was changed."""


class PortInUseError(StreamclfError):
    """Another process is listening on the port."""
