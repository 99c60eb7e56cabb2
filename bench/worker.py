"""Runs the Python SDK, with the same line protocol as worker.ts."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from openai_codex import ApprovalMode, Codex, CodexConfig, Sandbox

setup = json.loads(sys.argv[1])

with Codex(CodexConfig(codex_bin=setup["codexPath"])) as codex:

    def start_thread(*, ephemeral):
        writable = Sandbox.workspace_write if setup["hasSandbox"] else Sandbox.full_access
        return codex.thread_start(
            cwd=setup["cwd"],
            sandbox=Sandbox.read_only if ephemeral else writable,
            approval_mode=ApprovalMode.deny_all,
            ephemeral=ephemeral,
        )

    def ask(prompt):
        return start_thread(ephemeral=True).run(prompt)

    thread = None
    for line in sys.stdin:
        task = json.loads(line)
        prompts = [f"{task['instruction']}\n{text}" for text in task["texts"]]
        start = time.perf_counter()
        if task["kind"] == "ask":
            with ThreadPoolExecutor(setup["concurrency"]) as pool:
                results = list(pool.map(ask, prompts))
        elif task["kind"] == "close":
            thread, results = None, []
        else:
            if task["kind"] == "new" or thread is None:
                thread = start_thread(ephemeral=False)
            results = [thread.run(prompts[0])]
        ms = (time.perf_counter() - start) * 1000
        answers = [result.final_response for result in results]
        print(json.dumps({"ms": ms, "answers": answers}), flush=True)
