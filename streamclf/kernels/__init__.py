"""Support for compiled code: the JIT decorator, numeric routines, sparse tables and threads."""
