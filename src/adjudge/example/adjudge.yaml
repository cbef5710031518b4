# Any option of a command can stand here. Flags win.

# The embedded judge needs no key. For an LLM, write openai:gpt-5.4-mini, ollama:qwen3 or the like,
# and put its key in the environment or in a .env file that git ignores.
# judge: local

# By default: correctness and faithfulness, as far as the columns allow. `adjudge criteria` lists the rest.
# criteria: [correctness, faithfulness, next_step.yaml]

# map:
#   answer: my_answer_column

# gate:
#   min_pass_rate: 0.9
