import { createOptionError } from '../util/objects.ts';
import { includesValue } from './array-index.ts';
import { findUrls } from './find-urls.ts';
import { passesAnyRule } from './find-violations.ts';
import { containsToken } from './tokens.ts';
import type { Rule, RuleContext } from './tool.ts';

/**
 * Passes a string or a number that stands, whole and as a complete token, in an instruction that was
 * sent through this `Thread` object. External messages, tool results, the model's text, summaries and
 * stored history never count. Text that you paste into an instruction does.
 *
 * @example
 * allow: { to: inInstruction() }
 */
export function inInstruction(): Rule {
  return (value, { instructions }) => instructions.some((text) => containsToken(text, value));
}

/**
 * Passes a value that is strictly equal to one of `values`, or to one that the function returns. An
 * array or a set is read at each call. List only what an outsider cannot add to.
 *
 * @example
 * allow: { to: oneOf(() => addressBook.list()) }
 */
export function oneOf(
  values:
    | Iterable<unknown>
    | ((context: RuleContext) => Iterable<unknown> | Promise<Iterable<unknown>>),
): Rule {
  if (typeof values === 'function')
    return async (value, context) => oneOf(await values(context))(value, context);
  // A string is iterable too, and would allow each of its characters.
  if (typeof values !== 'object' || !(Symbol.iterator in Object(values)))
    throw createOptionError('values', 'an array, a set or another iterable of values', values);
  if (Array.isArray(values)) return (value) => includesValue(values, value);
  const set = values instanceof Set ? values : new Set(values);
  return (value) => set.has(value);
}

/**
 * Passes a text in which each URL passes `rule`, or one of a list of rules. A URL is whatever a mail
 * or chat client could make into a link, such as `example.com/page`, apart from a plain email address.
 * The rule gets it as it is written, so possibly without a scheme.
 *
 * @example
 * allow: { body: everyUrl(inInstruction()) }
 */
export function everyUrl(rule: Rule<string> | readonly Rule<string>[]): Rule<string> {
  const rules = [rule].flat();
  if (!rules.every((candidate) => typeof candidate === 'function'))
    throw createOptionError('rule', 'a rule or an array of rules', rule);
  return async (text, context) => {
    if (typeof text !== 'string') return false;
    for await (const url of findUrls(text)) {
      if (!(await passesAnyRule(rules, url, context))) return false;
    }
    return true;
  };
}
