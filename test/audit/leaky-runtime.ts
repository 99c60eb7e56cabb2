import { createMockBubblewrap, makeWritable } from '../support/mock-bubblewrap.ts';

/** A mock of a faulty runtime: the real one, but it lets an audit's throwaway workspace be written. */
export function createLeakyRuntime(model) {
  return createMockBubblewrap(model.root, makeWritable('*/hearsay-audit-*/workspace'));
}
