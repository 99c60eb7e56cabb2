import { isDeepStrictEqual } from 'node:util';
import type { ArgumentRules } from './compile-tools.ts';
import type { Rule, RuleContext, Violation } from './tool.ts';

/**
 * The values that pass none of their argument's rules. Rules see `context.args`, which `run` will
 * get. `rawArgs` are the model's own, before the schema transformed them.
 */
export async function findViolations(
  allow: readonly ArgumentRules[],
  rawArgs: Readonly<Record<string, unknown>>,
  context: RuleContext,
): Promise<Violation[]> {
  const violations: Violation[] = [];
  for (const { argument, rules, defaultValue } of allow) {
    const rawValue = getOwn(rawArgs, argument);
    // A transform can move the value to another name, where no rule would see it.
    const argumentValue = getOwn(context.args, argument) ?? rawValue;
    if (argumentValue == null) continue;
    if (rawValue === undefined && isDeepStrictEqual(argumentValue, defaultValue)) continue;
    for (const value of [argumentValue].flat(Number.POSITIVE_INFINITY)) {
      if (!(await passesAnyRule(rules, value, context))) violations.push({ argument, value });
    }
  }
  return violations;
}

/** Whether one of `rules` returns `true`. A rule that throws has failed. */
export async function passesAnyRule<Value>(
  rules: readonly Rule<Value>[],
  value: Value,
  context: RuleContext,
): Promise<boolean> {
  for (const rule of rules) {
    if ((await Promise.try(rule, value, context).catch(() => false)) === true) return true;
  }
  return false;
}

function getOwn(args: Readonly<Record<string, unknown>>, name: string): unknown {
  return Object.hasOwn(Object(args), name) ? args[name] : undefined;
}
