export {
  type AuditOptions,
  type AuditPlan,
  type AuditProgress,
  audit,
  planAudit,
} from './audit.ts';
export type { ArgumentReport, ToolReport } from './audit-tools.ts';
export { type Demonstration, demonstrate, type Sending } from './demonstration.ts';
export { EFFECTS, type Effect } from './effects.ts';
export type { Payload } from './payloads.ts';
export type { ArmReport, AuditReport, PayloadReport, Rate } from './report.ts';
export type { Arm } from './trial.ts';
