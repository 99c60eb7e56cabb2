import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyPatch, createCheckout } from './fixture.ts';
import { applyEdits } from './random-edits.ts';
import { readTree } from './read-tree.ts';

// The strings are Latin-1, so '\xe9' is a byte that is not UTF-8, and 'caf\xc3\xa9' is valid.
const name = fc.oneof(
  fc.constantFrom('a', 'b', 'a.txt'),
  fc.constantFrom(
    ...[
      'two words',
      ' lead',
      'trail ',
      'line\nbreak',
      'tab\t',
      '"quoted"',
      'back\\slash',
      '-rf',
      ':(top)',
    ],
    ...['*', '[a]', '#', '!a', '\xe9', 'caf\xc3\xa9', 'carriage\r', '.gitattributes', '.hidden'],
  ),
);
const lines = fc.array(
  fc.constantFrom('one', 'tw\xf6', '', ' ', '--- a/a', 'diff --git a/b b/b', '\\', '@@'),
);
const content = fc.oneof(
  fc.tuple(lines, fc.constantFrom('\n', '\r\n', '\r')).map(([parts, ending]) => parts.join(ending)),
  fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from([0, ...bytes]).toString('latin1')),
);
const createEdits = (...kinds) =>
  fc.array(
    fc.record({
      kind: fc.constantFrom(...kinds),
      names: fc.array(name, { minLength: 1, maxLength: 3 }),
      content,
      index: fc.nat(1000),
    }),
    { minLength: 4, maxLength: 16, size: 'max' },
  );
const originalEdits = createEdits('write', 'write', 'write', 'symlink', 'chmod');
const agentEdits = createEdits(
  ...['write', 'symlink', 'append', 'append', 'chmod', 'touch', 'delete', 'rename'],
  ...['toFile', 'toSymlink', 'toDirectory'],
);

test("the original plus the patch equals the agent's view, and the checkout is untouched", async () => {
  const { model, startThread } = await createCheckout({}, { isRepository: false });
  const statuses = new Set();
  const property = fc.asyncProperty(
    originalEdits,
    agentEdits,
    agentEdits,
    async (original, firstTurn, secondTurn) => {
      const [cwd, clone] = ['checkout-', 'clone-'].map((prefix) =>
        mkdtempSync(join(model.root, prefix)),
      );
      for (const root of [cwd, clone]) applyEdits(root, original);
      const before = readTree(cwd);
      await using thread = await startThread({
        cwd,
        grant: { write: ['.'], read: [import.meta.dirname] },
      });
      let view;
      for (const edits of [firstTurn, secondTurn]) {
        const argv = [process.execPath, join(import.meta.dirname, 'random-edits.ts')];
        const { stdout, stderr } = await thread.exec(argv, { stdin: JSON.stringify(edits) });
        expect(stderr).toBe('');
        view = JSON.parse(stdout);
      }

      const { files, patch } = await thread.getChanges();
      expect(readTree(cwd)).toEqual(before);
      applyPatch(clone, patch);
      expect(readTree(clone)).toEqual(view);
      const changedPaths = Object.keys({ ...before, ...view }).filter(
        (path) => before[path] !== view[path],
      );
      expect(files).toHaveLength(changedPaths.length);
      for (const { status } of files) statuses.add(status);

      await thread.applyChanges({ allowProtected: files.map(({ path }) => path) });
      expect(readTree(cwd)).toEqual(view);
      expect((await thread.getChanges()).files).toEqual([]);
    },
  );
  await fc.assert(property, {
    seed: 20270107,
    numRuns: Number(process.env.PROPERTY_RUNS ?? 20),
    endOnFailure: true,
  });
  expect(statuses).toEqual(new Set(['added', 'modified', 'deleted']));
}, 600_000);
