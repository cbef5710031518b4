name: factual
description: Is the answer wrong (1), incomplete (2) or right (3), against the reference?
instructions: >-
  Grade the factual correctness of the answer against the reference, which is correct. If several numbered
  references are given, any one is enough. Other wording, and extra detail that does not conflict, are fine.
uses: [question, reference, answer]
scale:
  1: It contradicts the reference, gives a wrong command or value, or gives none of what was asked.
  2: It is partly right, but a fact that the question calls for is missing.
  3: It is right and complete.
pass: 3
