export { ModelRequest, type RequestItem, type RequestPart, type ToolOutput } from './request.ts';
export { ScriptedModel, type ScriptedModelOptions, startScriptedModel } from './scripted-model.ts';
export type { ServiceRequest } from './server.ts';
export {
  applyPatch,
  callDirectly,
  callTool,
  drop,
  fail,
  type Reply,
  refuse,
  runCommand,
  runScript,
  type Step,
  say,
  stall,
  stream,
} from './steps.ts';
