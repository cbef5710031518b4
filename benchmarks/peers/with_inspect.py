"""Inspect AI: its model-graded scorer, on answers that are already there."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import model_graded_fact
from inspect_ai.solver import solver
from task import CONCURRENCY, MODEL, ROWS, TUNED


@solver
def recorded():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("recorded", state.metadata["answer"])
        return state

    return solve


samples = [
    Sample(row["question"], target=row["reference"], metadata={"answer": row["answer"]}) for row in ROWS
]
settings = {"max_connections": CONCURRENCY, "display": "none", "log_realtime": False} if TUNED else {}
task = Task(samples, solver=recorded(), scorer=model_graded_fact())
(log,) = eval(task, model=f"openai/{MODEL}", model_args={"responses_api": False}, **settings)
print(f"scored={log.results.scores[0].scored_samples}")
