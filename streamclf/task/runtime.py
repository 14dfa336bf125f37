"""What a task needs from the process that it runs in."""

from contextlib import AbstractContextManager, nullcontext


class Runtime:
    """The runtime of a replay, where no other thread shares the task. A service has a subclass."""

    def using_model(self) -> AbstractContextManager[object]:
        """Enclose each use of the live model or gate, since another thread may answer with them.

        Copying is a use too: an answer can rearrange the learners' arrays.
        """
        return nullcontext()

    def idle(self) -> AbstractContextManager[object]:
        """Enclose a wait, during which another thread may read the ledger."""
        return nullcontext()

    def keep_alive(self) -> None:
        """Show that the process lives. Called twice a second while it waits for a rebuild."""
