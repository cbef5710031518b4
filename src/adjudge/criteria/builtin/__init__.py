"""One file for each built-in criterion; the file's name is the criterion's."""
