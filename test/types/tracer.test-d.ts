import { trace } from '@opentelemetry/api';
import { Codex } from 'codex-hearsay';

new Codex({ tracer: trace.getTracer('service') });
// @ts-expect-error A provider is no tracer.
new Codex({ tracer: trace.getTracerProvider() });
