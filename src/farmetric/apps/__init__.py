"""The apps are the front ends through which people use farmetric without writing Python.

`cli` is the command line, `explorer` is a local web app, `server` answers questions over HTTP, and
`report` writes one HTML file. Each is thin: it turns its user's input into a job or a question,
and lays out the result. Reading files, fitting and summarising belong to `farmetric.workflows`, so
that the front ends cannot disagree.

Read cli/__init__.py first, since its commands also start the other three.
"""
