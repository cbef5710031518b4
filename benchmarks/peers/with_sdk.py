"""A loop over the openai SDK, as people write it by hand: 6 threads, or tuned, asyncio."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

import openai
from pydantic import BaseModel
from task import CONCURRENCY, CORRECTNESS, MODEL, ROWS, TUNED


class Grade(BaseModel):
    reason: str
    verdict: Literal["pass", "fail"]


def ask(client, row):
    case = f"Question: {row['question']}\nReference: {row['reference']}\nAnswer: {row['answer']}"
    messages = [{"role": "system", "content": CORRECTNESS}, {"role": "user", "content": case}]
    return client.chat.completions.parse(model=MODEL, messages=messages, response_format=Grade)


def with_threads():
    client = openai.OpenAI()

    def grade(row):
        with suppress(openai.OpenAIError):
            return ask(client, row)

    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(grade, ROWS))


async def with_asyncio():
    turns = asyncio.Semaphore(CONCURRENCY)
    async with openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()) as client:

        async def grade(row):
            async with turns:
                with suppress(openai.OpenAIError):
                    return await ask(client, row)

        return await asyncio.gather(*map(grade, ROWS))


print(f"scored={sum(map(bool, asyncio.run(with_asyncio()) if TUNED else with_threads()))}")
