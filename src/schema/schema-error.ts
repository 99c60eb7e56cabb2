import { CodexError, toCodexError } from '../errors.ts';

/** The path of a field. `[]` denotes an array's items, and `*` a record's values. */
export type Path = readonly string[];

/** Creates the error for a part of a schema that has no strict form. */
export function createSchemaError(path: Path, problem: string, fix: string): CodexError {
  const field =
    path.length > 0 ? `The field ${path.join('.').replaceAll('.[]', '[]')}` : 'The schema';
  return new CodexError(
    'invalid_schema',
    `${field} ${problem}, which structured output cannot express. ${fix}.`,
    { parameter: 'schema' },
  );
}

/** Runs a traversal that follows references, and reports a stack overflow as a circular schema. */
export function guardRecursion<T>(traverse: () => T, parameter = 'schema'): T {
  try {
    return traverse();
  } catch (error) {
    if (!(error instanceof RangeError)) throw toCodexError(error, { parameter });
    const cycleError = createSchemaError(
      [],
      'is circular or too deep',
      'Recurse only through a property or an array',
    );
    throw toCodexError(cycleError, { parameter });
  }
}
