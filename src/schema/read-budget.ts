/** How often a validator may read each member of a value, on average. */
const READS_PER_MEMBER = 1000;

/**
 * Calls `validate` on a copy of `value` that throws once it has been read too often. Valibot has no
 * memoization, so a recursive `v.union` would otherwise block the event loop for exponential time.
 */
export async function withReadBudget<T>(
  value: unknown,
  validate: (value: unknown) => T,
): Promise<Awaited<T>> {
  let budget = 0;
  const instrument = (container: unknown): unknown => {
    if (typeof container !== 'object' || container === null) return container;
    for (const [key, item] of Object.entries(container)) {
      let member = instrument(item);
      budget += READS_PER_MEMBER;
      Object.defineProperty(container, key, {
        get() {
          if (budget-- > 0) return member;
          throw new Error('validation takes exponential time; use v.variant in place of v.union');
        },
        set(replacement) {
          member = replacement;
        },
      });
    }
    return container;
  };
  try {
    return await validate(instrument(structuredClone(value)));
  } finally {
    // Parts of the copy can end up in the output.
    budget = Number.POSITIVE_INFINITY;
  }
}
