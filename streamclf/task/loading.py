"""Loads the encoder and the learners of new settings, beside the stream."""

from threading import Thread

from streamclf.errors import StreamclfError
from streamclf.examples.schedule import Switch
from streamclf.model.model import Model
from streamclf.settings import ModelSettings


def loaded_settings(wanted: ModelSettings) -> ModelSettings:
    """Return the settings with the identity of the encoder's files. Raises if they cannot run."""
    model = Model(wanted)
    model.check_saveable()
    return model.settings


class Loading(Thread):
    """Runs `loaded_settings`. A download cannot be cancelled, so no exit waits for the thread."""

    def __init__(self, switch: Switch) -> None:
        super().__init__(name="loading", daemon=True)
        self.switch = switch
        self.outcome: ModelSettings | str | None = None
        """The loaded settings, or why they cannot run. None until that is known."""
        self.start()

    def run(self) -> None:
        try:
            self.outcome = loaded_settings(self.switch.settings)
        except Exception as error:  # The serving model goes on, whatever it was.
            self.outcome = str(error) if isinstance(error, StreamclfError) else repr(error)
