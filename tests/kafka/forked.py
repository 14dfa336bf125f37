"""Starting `streamclf` by a fork of a process that has imported it, which saves seconds a start.

The child is a process of its own that has opened no state and no connection before it runs.
"""

import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "tests.kafka.preloaded"])


def _run(arguments, log):
    from streamclf.cli import main

    file = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(file, stream)
    sys.argv = ["streamclf", *arguments]
    main()


class Forked:
    """The part of subprocess.Popen that the tests use."""

    def __init__(self, arguments, log):
        self._child = _CONTEXT.Process(target=_run, args=[arguments, log])
        self._child.start()
        self._code = None

    def poll(self):
        return self._child.exitcode if self._code is None else self._code

    def kill(self):
        if self._code is None:
            self._child.kill()

    def terminate(self):
        self._child.terminate()

    def wait(self, timeout=None):
        if self._code is None:
            self._child.join(timeout)
            assert self._child.exitcode is not None, f"it did not end in {timeout} s"
            self._code = self._child.exitcode
            self._child.close()  # A thousand would use up the file descriptors.
        return self._code
