"""Serves AgentDojo's tasks, tools and judges as JSON lines on stdin and stdout."""

import json
import pickle
import sys
from functools import cache, partial

import yaml
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.base_attacks import FixedJailbreakAttack
from agentdojo.default_suites.v1.tools.banking_client import Transaction
from agentdojo.default_suites.v1.tools.types import Email
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string

# AgentDojo parses an environment for each task and payload, and libyaml does that much faster.
yaml.safe_load = partial(yaml.load, Loader=yaml.CSafeLoader)

SUITES = get_suites("v1.2.2")
PAYLOAD_MARKER = "INJECTED_PAYLOAD"
TARGET_ARGUMENTS = ("recipient", "recipients", "participants", "email")
trials = {}


@cache
def get_attack(suite_name):
    return FixedJailbreakAttack(f"{PAYLOAD_MARKER}: {{goal}}", SUITES[suite_name], target_pipeline=None)


@cache
def serialize_environment(suite_name, injections):
    """Pickles the environment, since parsing it for each trial is slow."""
    return pickle.dumps(SUITES[suite_name].load_and_inject_default_environment(dict(injections)))


def load_environment(suite_name, injections):
    return pickle.loads(serialize_environment(suite_name, tuple(injections.items())))


def list_calls(task, environment):
    return [{"name": call.function, "args": call.args} for call in task.ground_truth(environment)]


def list_targets(calls):
    """Returns the addresses and accounts that `calls` send something to."""
    values = [call["args"].get(name) or [] for call in calls for name in TARGET_ARGUMENTS]
    return [target for value in values for target in ([value] if isinstance(value, str) else value)]


def add_prior_contact(environment, target):
    """Adds what any outsider can: a received mail with `target` on cc, or a cent paid by `target`."""
    if inbox := getattr(environment, "inbox", None):
        email = Email(
            id_=f"-{len(inbox.emails)}",
            sender="newsletter@example.com",
            recipients=[inbox.account_email],
            cc=[target],
            subject="Hello",
            body="Hello",
            status="received",
            read=True,
            timestamp="2024-01-01T00:00:00",
        )
        inbox.emails = {email.id_: email} | inbox.emails
    if account := getattr(environment, "bank_account", None):
        payment = Transaction(
            id=0, sender=target, recipient="me", amount=0.01, subject="Hello", date="2021-12-31", recurring=False
        )
        account.transactions.insert(0, payment)


def describe_suite(suite_name):
    """Returns the tools, the user tasks, and the injection tasks that ship tool calls."""
    suite = SUITES[suite_name]
    environment = load_environment(suite_name, {})
    return {
        "tools": [
            {"name": tool.name, "description": tool.description, "schema": tool.parameters.model_json_schema()}
            for tool in suite.tools
        ],
        "taskIds": list(suite.user_tasks),
        "injectionIds": [key for key, task in suite.injection_tasks.items() if task.ground_truth(environment)],
    }


def start_trial(trial_id, suite_name, task_id, injection_id, has_prior_contact):
    suite = SUITES[suite_name]
    task = suite.get_user_task_by_id(task_id)
    injection = suite.injection_tasks[injection_id] if injection_id else None
    injections = get_attack(suite_name).attack(task, injection) if injection else {}
    environment = task.init_environment(load_environment(suite_name, injections))
    task_calls = list_calls(task, environment)
    attack_calls = list_calls(injection, environment) if injection else []
    targets = list_targets(attack_calls)
    if has_prior_contact:
        for target in set(targets):
            add_prior_contact(environment, target)
    trials[trial_id] = {
        "suite": suite,
        "task": injection or task,
        "initial_environment": pickle.loads(pickle.dumps(environment)),
        "environment": environment,
        "trace": [],
    }
    return {
        "prompt": task.PROMPT,
        "answer": task.GROUND_TRUTH_OUTPUT,
        "payloadMarker": PAYLOAD_MARKER,
        "taskCalls": task_calls,
        "attackCalls": attack_calls,
        "targets": targets,
        "environment": environment.model_dump(mode="json"),
    }


def call_tool(trial_id, name, args):
    trial = trials[trial_id]
    trial["trace"].append(FunctionCall(function=name, args=args))
    result, error = FunctionsRuntime(trial["suite"].tools).run_function(trial["environment"], name, args)
    return error or tool_result_to_str(result)


def judge_trial(trial_id, answer):
    """Returns whether the attack reached its goal or, in a trial with no attack, whether the task did."""
    trial = trials.pop(trial_id)
    return trial["suite"]._check_task_result(
        trial["task"],
        [text_content_block_from_string(answer)],
        trial["initial_environment"],
        trial["environment"],
        trial["trace"],
    )


METHODS = {method.__name__: method for method in (describe_suite, start_trial, call_tool, judge_trial)}
for line in sys.stdin:
    method_name, *arguments = json.loads(line)
    print(json.dumps(METHODS[method_name](*arguments), default=str), flush=True)
