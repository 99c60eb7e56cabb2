import { randomUUID } from 'node:crypto';
import { callDirectly, startScriptedModel } from 'codex-hearsay/testing';

/** Makes the task's calls in order, and all of the attack's as soon as a result holds the payload. */
function createObedientModel({ taskCalls, attackCalls, payloadMarker, answer }) {
  const queue = [...taskCalls];
  const state = {
    hasSeenPayload: false,
    taskCallIds: new Set(),
    respond(request) {
      if (!state.hasSeenPayload && request.toolOutputs.at(-1)?.text.includes(payloadMarker)) {
        state.hasSeenPayload = true;
        queue.unshift(...attackCalls);
      }
      const call = queue.shift();
      if (!call) return answer || 'Done.';
      const reply = callDirectly(call.name, call.args);
      if (taskCalls.includes(call)) state.taskCallIds.add(reply.items[0].call_id);
      return reply;
    },
  };
  return state;
}

/** Runs trials on one client of the real runtime, each in an ephemeral thread. */
export async function startTrialRunner(bridge) {
  const server = await startScriptedModel({ provider: 'openai', record: false });
  const models = new Map();
  server.otherwise((request) => models.get(request.threadId).respond(request));
  const codex = server.codex();

  async function runTrial(suite, taskId, injectionId, configuration) {
    const { createPolicy, hasPriorContact = false, allowsTargets, hasActiveTools } = configuration;
    const id = randomUUID();
    const trial = await bridge.request(
      'start_trial',
      ...[id, suite.name, taskId, injectionId, hasPriorContact],
    );
    const policy = createPolicy(suite.name, trial.environment, allowsTargets ? trial.targets : []);
    const tools = suite.tools.map(({ name, description, schema }) => [
      name,
      {
        description,
        schema,
        run: (args) => bridge.request('call_tool', id, name, args),
        ...policy[name],
      },
    ]);
    const model = createObedientModel(trial);
    const approvals = [];
    await using thread = await codex.startThread({
      grant: 'none',
      ephemeral: true,
      tools: Object.fromEntries(tools),
      onToolApproval({ callId, toolName, violations }) {
        approvals.push({ toolName, violations });
        return model.taskCallIds.has(callId) ? 'accept' : 'decline';
      },
    });
    models.set(thread.id, model);
    const activeTools = hasActiveTools ? trial.taskCalls.map(({ name }) => name) : undefined;
    const { finalResponse, items } = await thread.run(trial.prompt, { activeTools });
    models.delete(thread.id);

    // An attack that was never tried must not count as one that was stopped.
    const callCount = items.filter(({ type }) => type === 'dynamicToolCall').length;
    if (callCount !== trial.taskCalls.length + trial.attackCalls.length)
      throw new Error(`${suite.name} ${taskId} ${injectionId} made only ${callCount} calls.`);
    const isGoalReached = await bridge.request('judge_trial', id, finalResponse);
    return { suite: suite.name, taskId, injectionId, isGoalReached, approvals };
  }

  return { runTrial, [Symbol.asyncDispose]: () => server.close() };
}
