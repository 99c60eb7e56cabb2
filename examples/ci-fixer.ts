// Prints a patch that fixes the build in the current directory, without changing the tests:
//   node examples/ci-fixer.ts LOG TEST_PATH COMMAND... > fix.patch
import { Codex, ExternalMessage } from 'codex-hearsay';

const [logFile = 'ci.log', testPath = 'test', ...command] = process.argv.slice(2);
await using codex = new Codex();
const grant = { write: ['.'], readOnly: [testPath] };
const fixer = await codex.startThread({ copyOnWrite: true, grant });
const log = await ExternalMessage.fromFile(logFile, { toolName: 'ci_log' });
const { check } = await fixer.run(['Fix the failing test.', log], {
  check: { command, maxAttempts: 3 },
});
const { files, patch } = await fixer.getChanges();

if (check.exitCode !== 0) throw new Error(`The check failed ${check.attempts} times.`);
if (files.length === 0) throw new Error('The check passes with no change.');
if (files.some((file) => file.isProtected)) throw new Error('The fix changes a protected path.');
process.stdout.write(patch);
