import { CodexError } from '../errors.ts';
import { toApiName } from '../input/external-message.ts';
import type { DynamicToolSpec, JsonValue } from '../protocol/index.ts';
import type { JsonSchema } from '../schema/json-schema.ts';
import { toParameters } from '../schema/parameters.ts';
import { toValidator, type Validator } from '../schema/schema.ts';
import { assertKnownKeys, createOptionError, isPlainObject } from '../util/objects.ts';
import { ANY, defineType, type OptionTypes, parseFields, TIMEOUT } from '../util/option-types.ts';
import type { Rule, Tool, Tools } from './tool.ts';

/** The runtime silently drops a tool with one of these names, under some model or grant. */
const BUILT_IN_TOOLS = new Set([
  ...['exec', 'wait', 'exec_command', 'write_stdin', 'apply_patch', 'view_image'],
  ...['list_mcp_resources', 'list_mcp_resource_templates', 'read_mcp_resource'],
  ...['list_agent_models', 'request_user_input_async', 'send_message_to_user_async'],
]);

const TOOL_TYPES = {
  description: ANY,
  schema: ANY,
  run: ANY,
  timeoutMs: TIMEOUT,
  allow: ANY,
  needsApproval: defineType('a boolean or a function', (value) =>
    ['boolean', 'function'].includes(typeof value),
  ),
  maxCalls: defineType(
    'an integer of at least 0',
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ),
} satisfies OptionTypes<Tool>;

/** The rules of one argument, of which one must pass. */
export interface ArgumentRules {
  readonly argument: string;
  readonly rules: readonly Rule[];
  /** The schema's default, which the model did not choose. */
  readonly defaultValue: unknown;
}

/** A validated tool. Later changes to the caller's object do not reach it. */
export interface CompiledTool
  extends Pick<Tool, 'run' | 'timeoutMs' | 'needsApproval' | 'maxCalls'> {
  readonly spec: DynamicToolSpec;
  readonly validator: Validator;
  readonly allow: readonly ArgumentRules[];
}

/** A thread's compiled tools, by name. */
export type Toolbox = ReadonlyMap<string, CompiledTool>;

export async function compileTools(tools: Tools = {}): Promise<Toolbox> {
  const entries = Object.entries(tools).map(
    async ([name, tool]) => [name, await compileTool(name, tool)] as const,
  );
  return new Map(await Promise.all(entries));
}

async function compileTool(name: string, tool: Tool): Promise<CompiledTool> {
  const details = { parameter: 'tools', value: name };
  if (
    !name ||
    name !== toApiName(name) ||
    typeof tool?.run !== 'function' ||
    typeof tool.description !== 'string'
  ) {
    const message = `The tool ${JSON.stringify(name)} needs a description, a schema, a run function, and a name of up to 64 letters, digits, _ and -.`;
    throw new CodexError('invalid_option', message, details);
  }
  if (BUILT_IN_TOOLS.has(name)) {
    const message = `Codex has a tool named ${name}, which can take its calls. Give yours another name.`;
    throw new CodexError('invalid_option', message, details);
  }
  const fields = parseFields(`The tool ${name}`, tool, TOOL_TYPES, `tools.${name}.`);
  const { description, schema, allow = {}, run, ...limits } = fields;
  const validator = await toValidator(schema, `tools.${name}.schema`);
  const { parameters, schemaPrompt } = toParameters(name, validator.json);
  const inputSchema = parameters as JsonValue;
  return {
    ...limits,
    run: run.bind(tool),
    validator,
    spec: { type: 'function', name, description: description + schemaPrompt, inputSchema },
    allow: compileAllow(`tools.${name}.allow`, allow, parameters),
  };
}

/** A rule that is silently skipped would leave its argument open, so every oddity is an error. */
function compileAllow(
  parameter: string,
  allow: object,
  { properties = {} }: JsonSchema,
): ArgumentRules[] {
  if (!isPlainObject(allow))
    throw createOptionError(parameter, 'a plain object of rules by argument name', allow);
  const schemas = properties as Record<string, JsonSchema | undefined>;
  assertKnownKeys(parameter, allow, Object.keys(schemas));
  return Object.entries(allow).map(([argument, value]) => {
    const rules = [value].flat();
    if (!rules.every((rule) => typeof rule === 'function'))
      throw createOptionError(`${parameter}.${argument}`, 'a rule or an array of rules', value);
    return { argument, rules, defaultValue: schemas[argument]?.default };
  });
}
