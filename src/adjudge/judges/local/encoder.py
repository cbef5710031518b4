"""Turns texts into vectors with a sentence-transformers model in ONNX form."""

from collections.abc import Sequence

import numpy as np

from adjudge.judges.local.hub import Files
from adjudge.judges.local.runtime import Exported, Floats, encode, open_tokenizer

_WINDOW = 254  # tokens; with its two marks, the length that MiniLM was trained to read


class Encoder:
    def __init__(self, files: Files) -> None:
        self._tokenizer = open_tokenizer(files.tokenizer)
        self._model = Exported(files.weights)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """A row of length 1 for each text."""
        return np.array([self._vector(text) for text in texts], np.float32)

    def _vector(self, text: str) -> Floats:
        """The mean over every token, so a long text is read in windows and none of it is cut."""
        opening, *tokens, closing = encode(self._tokenizer, text).ids
        windows = np.array_split(np.array(tokens, np.int64), max(1, -(-len(tokens) // _WINDOW)))
        total = sum(self._model.run([opening, *window, closing]).sum(axis=0) for window in windows)
        return np.asarray(total / np.linalg.norm(total))
