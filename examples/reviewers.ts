// A parent plans a change, three children review the plan at once, and the parent revises it:
//   node examples/reviewers.ts 'Add a --verbose flag.'
import { Codex, ExternalMessage } from 'codex-hearsay';

const CONCERNS = ['correctness', 'security', 'simplicity'];

const task = process.argv[2];
if (!task) {
  console.error('Usage: reviewers.ts TASK');
  process.exit(2);
}

// With the default grant, all four can read this directory and change nothing.
await using codex = new Codex();
const parent = await codex.startThread();
const plan = await parent.run(`Read the code, and plan this change: ${task}`);

// The program writes every instruction. Between agents, in both directions, an answer is data.
const reviews = await Promise.all(
  CONCERNS.map(async (concern) => {
    await using child = await codex.startThread({ ephemeral: true });
    const review = await child.run([
      `Review this plan for ${concern}.`,
      ExternalMessage.fromTurn(plan, 'planner'),
    ]);
    return ExternalMessage.fromTurn(review, `${concern}_reviewer`);
  }),
);

const { finalResponse } = await parent.run(['Revise your plan in view of these.', ...reviews]);
console.log(finalResponse);
