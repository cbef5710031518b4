name: trajectory
description: Were the agent's tool calls sensible for the question?
instructions: >-
  Were the tool calls, in the order given, a sensible way to deal with the question? Judge the choice of
  tools and their arguments, not the final answer. There may be several sensible ways; trying again with a
  better query is one, and so is making no call where none is needed.
uses: [question, tool_calls]
scale:
  fail: >-
    A call that was plainly needed is missing, or a call is irrelevant, has wrong or invented arguments,
    repeats an earlier one to no purpose, or takes an action that the user did not ask for.
  pass: The calls fit the question, with little waste.
