"""Each module here is one command. It declares its flags, builds a job, runs it and prints.

Its docstring is its help, and it has ``USAGE``, ``add_arguments(parser)`` and
``run(options, listener)``. It imports the library inside ``run``, so that help comes at once.
"""
