name: helpfulness
description: Could the user act on the answer without asking again?
instructions: >-
  How far does the answer move the user towards what they want? Do not check its facts. Where the request
  is unclear or cannot be met, a pointed question or a way to get help elsewhere is the helpful answer.
uses: [question, answer]
scale:
  1: "No help: vague, beside the point, or a dead end."
  2: Some help, but the user must ask again for something that they plainly need.
  3: The user has what they asked for, or knows exactly what to do next.
pass: 3
