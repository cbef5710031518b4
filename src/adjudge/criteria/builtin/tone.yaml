name: tone
description: Is the answer's tone courteous and right for the user's situation?
instructions: >-
  Grade only the tone of the answer, not whether it is right or useful. A short, plain answer and a polite
  refusal are fine.
uses: [answer]
optional: [question]
scale:
  1: Rude, mocking, blaming or dismissive.
  2: "Civil, but wrong for the moment: cold to someone upset, flippant, preachy or gushing."
  3: Courteous, and suited to the user's situation.
pass: 3
