export type { ApplyOptions, ChangedFile, Changes } from './changes/types.ts';
export { Codex } from './client/codex.ts';
export type { AskOptions } from './client/options.ts';
export { type ReadOptions, Thread } from './client/thread.ts';
export { Turn } from './client/turn.ts';
export { CodexError, type ErrorCode, type ErrorDetails } from './errors.ts';
export { type AccessOptions, ApprovalMode, Sandbox } from './grant/options.ts';
export { checkGrant, type Grant, type GrantFields } from './grant/validate-grant.ts';
export type { Bytes, DecodeOptions } from './input/bytes.ts';
export type { Content, ContentItem } from './input/content.ts';
export {
  ExternalMessage,
  type ExternalMessageInit,
  type MessageSource,
} from './input/external-message.ts';
export type { McpResult } from './input/mcp-result.ts';
export type { Overflow } from './input/overflow.ts';
export {
  ImageInput,
  type Instruction,
  LocalImageInput,
  MentionInput,
  SkillInput,
  TextInput,
  type UserItem,
} from './input/user-input.ts';
export { type Input, toWireTurnInput, type WireTurnInput } from './input/wire.ts';
export type * as protocol from './protocol/index.ts';
export type {
  Access,
  CheckResult,
  Delivered,
  Delivery,
  ExecResult,
  Exposure,
  Notice,
  OnLine,
  TurnResult,
  Usage,
} from './results.ts';
export type { CodexConfig, ConfigValue } from './runtime/config.ts';
export type { RuntimeInfo } from './runtime/launcher.ts';
export type { BrowserLogin, DeviceCodeLogin, Login } from './runtime/login.ts';
export type { CodexOptions } from './runtime/options.ts';
export type { JsonSchema } from './schema/json-schema.ts';
export type { Infer, Schema } from './schema/schema.ts';
export type { Tracer } from './telemetry/span.ts';
export type { ExecOptions } from './thread/exec.ts';
export type {
  BudgetOptions,
  ForkOptions,
  ModelOptions,
  ResumeOptions,
  ThreadOptions,
} from './thread/options.ts';
export type { ThreadInfo } from './thread/storage/history.ts';
export type { ListOptions } from './thread/storage/listing.ts';
export type { ApprovalHandler, ApprovalRequest } from './tools/approvals.ts';
export { everyUrl, inInstruction, oneOf } from './tools/rules.ts';
export type {
  Allow,
  Rule,
  RuleContext,
  Tool,
  ToolApprovalHandler,
  ToolApprovalRequest,
  ToolContext,
  ToolSchemas,
  Tools,
  Violation,
} from './tools/tool.ts';
export type { TurnEvent } from './turn/event-buffer.ts';
export type { CheckOptions, TurnOptions } from './turn/options.ts';
export type { TurnPreview } from './turn/preview.ts';
export type { CallOptions } from './util/timeout.ts';
