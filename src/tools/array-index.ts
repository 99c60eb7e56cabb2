interface ArrayIndex {
  readonly snapshot: readonly unknown[];
  readonly indexByValue: ReadonlyMap<unknown, number>;
}

/** `null` marks an array that has been searched once. One that is never searched again needs no index. */
const indexes = new WeakMap<readonly unknown[], ArrayIndex | null>();

/**
 * `values.includes(value)`, for an array that is searched often and may change between calls. Comparing
 * it with a snapshot by reference is much faster than comparing the characters of each string.
 */
export function includesValue(values: readonly unknown[], value: unknown): boolean {
  let index = indexes.get(values);
  if (index === undefined) {
    indexes.set(values, null);
    return values.includes(value);
  }
  const knownIndex = index?.indexByValue.get(value);
  if (knownIndex !== undefined && knownIndex < values.length && values[knownIndex] === value)
    return true;
  if (!index || hasChanged(values, index.snapshot)) {
    index = createIndex(values);
    indexes.set(values, index);
  }
  return index.indexByValue.has(value);
}

function createIndex(values: readonly unknown[]): ArrayIndex {
  const indexByValue = new Map<unknown, number>();
  for (let index = 0; index < values.length; index++) indexByValue.set(values[index], index);
  return { snapshot: [...values], indexByValue };
}

function hasChanged(values: readonly unknown[], snapshot: readonly unknown[]): boolean {
  if (values.length !== snapshot.length) return true;
  for (let index = 0; index < values.length; index++) {
    if (values[index] !== snapshot[index]) return true;
  }
  return false;
}
