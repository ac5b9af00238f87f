"""This package holds the utilities that every layer uses. It imports no other part of farmetric.

Three modules are about talking to the user. `errors` defines the exception for a mistake in the
input. `notes` issues warnings, or collects them beside a result. `wording` formats the names and
numbers that go into either.

Three are about writing files. Every file is written through `atomic`, which replaces it in one
step. It takes a lock from `locks`, and asks `permissions` who may read the new file.

Two are about arrays. `arrays` has the type aliases, and `array_checks` validates the arrays of a
loaded model. Finally, `effort` sets how much work a fit does, and `memory` refuses work that would
not fit in memory.

Read `arrays` and `notes` first, since their names appear throughout the source.
"""
