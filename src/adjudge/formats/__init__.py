"""Reading and writing users' files.

`files` gives bytes, `tables` makes rows of them, and `cases` makes cases of rows. `labels`, `testsets`,
`promptfoo` and `export` build on those.
"""
