import { relative } from 'node:path';
import { CodexError } from 'codex-hearsay';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkGrant } from '../../src/grant/validate-grant.ts';
import { getAncestors, getOutermostPaths, isWithin, isWithinAny } from '../../src/util/paths.ts';

// Few names, some the start of others, so that paths often nest or nearly do.
const name = fc.constantFrom('a', 'ab', 'a b', '[a]');
const path = fc.array(name, { minLength: 1, maxLength: 4 }).map((names) => `/${names.join('/')}`);
const paths = fc.array(path, { maxLength: 5 });
const holds = (...args) => fc.assert(fc.property(...args));

describe('paths', () => {
  test('isWithin agrees with path.relative', async () => {
    await holds(path, fc.oneof(path, fc.constant('/')), (inner, outer) => {
      expect(isWithin(inner, outer)).toBe(!relative(outer, inner).startsWith('..'));
      expect([inner, ...getAncestors(inner)].includes(outer)).toBe(isWithin(inner, outer));
    });
  });

  test('outermost covers the same files, with no path inside another', async () => {
    await holds(paths, path, (all, file) => {
      const kept = getOutermostPaths(all);
      expect(kept.filter((directory) => isWithin(file, directory))).toHaveLength(
        isWithinAny(file, all) ? 1 : 0,
      );
    });
  });
});

describe('checkGrant', () => {
  const fields = {
    ...{ write: paths, read: paths, deny: paths, network: fc.array(fc.domain()) },
    ...{ webSearch: fc.boolean(), trustWorkspace: fc.boolean() },
    env: fc.array(fc.stringMatching(/^[A-Z_][A-Z0-9_]*$/)),
    mcpServers: fc.array(name),
  };
  const grant = fc.record(fields, { requiredKeys: [], noNullPrototype: true });

  test('returns a copy that later changes do not reach', async () => {
    await holds(grant, (given) => {
      const [checked, before] = [checkGrant(given), structuredClone(given)];
      for (const value of Object.values(given)) if (Array.isArray(value)) value.push('/');
      expect(checked).toEqual(before);
    });
  });

  test('names any field that it does not know', async () => {
    const unknown = fc.oneof(fc.string(), fc.constantFrom('__proto__', 'constructor', 'Write'));
    await holds(grant, unknown, (given, key) => {
      fc.pre(!Object.hasOwn(fields, key));
      expect(() => checkGrant({ ...given, [key]: [] })).toThrow(JSON.stringify(key));
    });
  });

  test('accepts a value of the right type unchanged, and refuses any other with its own error', async () => {
    const isStrings = (value) =>
      Array.isArray(value) && [...value].every((item) => typeof item === 'string');
    const validField = fc.oneof(
      ...Object.entries(fields).map(([key, value]) => fc.tuple(fc.constant(key), value)),
    );
    await holds(validField, fc.anything({ withSparseArray: true }), ([key, valid], other) => {
      expect(checkGrant({ [key]: valid })).toEqual({ [key]: valid });
      if (key === 'mcpServers' && !Array.isArray(other) && Object(other) === other) return; // Its per-tool form has tests of its own.
      const isRecord = key === 'env' && Object(other) === other && !Array.isArray(other);
      const hasRightType =
        typeof valid === 'boolean'
          ? typeof other === 'boolean'
          : isStrings(isRecord ? Object.values(other) : other);
      if (other !== undefined && !hasRightType)
        expect(() => checkGrant({ [key]: other })).toThrow(CodexError);
    });
  });
});
