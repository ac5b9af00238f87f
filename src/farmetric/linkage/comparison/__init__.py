"""This package measures how different two records are, in many views and with nothing learned.

`columns` decides which columns are compared and reads their cells, `text` normalises and tokenises
them, and `tfidf` weights the tokens. `views` ties those together, so read it first.
"""
