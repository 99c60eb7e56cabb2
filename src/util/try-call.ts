/** The result of `task`, or `undefined` if it throws. */
export function tryCall<T>(task: () => T): T | undefined {
  try {
    return task();
  } catch {
    return undefined;
  }
}

/** The value of `text`, or `undefined` if it is not JSON. */
export function tryParseJson(text: string): unknown {
  return tryCall(() => JSON.parse(text));
}
