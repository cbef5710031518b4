name: answer_relevancy
description: Does the answer address the question that was asked, rightly or not?
instructions: >-
  Does the answer address the question that was asked? Do not judge whether it is true.
uses: [question, answer]
scale:
  1: It is off the point or evasive, or says only that it does not know.
  2: It addresses only part of the question, or buries the point in unrelated matter.
  3: It addresses all of the question directly.
pass: 3
