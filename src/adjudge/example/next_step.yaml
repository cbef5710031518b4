# A rubric asks one narrow question, on a small scale that runs from worst to best.
# Try it with: adjudge run cases.csv -c next_step.yaml --judge PROVIDER:MODEL
name: next_step
instructions: Does the answer leave the customer knowing what to do next, or that there is nothing to do?
uses: [question, answer]
scale:
  1: The customer is left stuck.
  2: There is a next step, but the customer has to work it out.
  3: The next step is plain, or none is needed.
pass: 3
examples:
  - question: My earbuds will not turn on.
    answer: That sounds like a battery problem.
    reason: It names a cause, but nothing to try.
    verdict: 1
