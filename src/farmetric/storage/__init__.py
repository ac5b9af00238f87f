"""A model file is a zip of a JSON manifest and plain arrays. It holds no code and no pickle.

A fitted model is a tree of frozen dataclasses, called *records*. Saving turns that tree into JSON
and sets its arrays aside. Loading builds only the records of a fixed list, checks each field
against its annotation, and then lets the model check that its parts fit together.

Read `layout` first, which lists what a file may hold. `codec` converts between values and JSON, and
`archive` reads and writes the zip. `saved` joins them to read and check a file without importing
scikit-learn, and `model_file` has the public `save` and `load`. `facts` checks what the command
line stores about a fit, and `migrations` upgrades the files of earlier releases.
"""
