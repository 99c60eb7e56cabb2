/** Reads what the runtime says about a request: whose it is, and whether it was approved. */
import { fileURLToPath } from 'node:url';
import type { ResolvedGrant } from '../../grant/scan/resolve-grant.ts';
import { isWithin } from '../../util/paths.ts';
import type { RuntimeMessage } from './relay-server.ts';

/** The runtime sends these without a permission profile. They return no content of a named file. */
const METHODS_WITHOUT_PROFILE = ['fs/getMetadata', 'fs/readBlock', 'fs/close'];

/** The fields of a request that describe its thread. */
interface RequestContext {
  readonly metadata?: { readonly threadId?: string };
  readonly sandbox?: {
    readonly policyContext?: { readonly cwd?: string };
    readonly permissions?: { readonly file_system?: { readonly entries?: ProfileEntry[] } };
  } | null;
}

interface ProfileEntry {
  readonly access: string;
  readonly path: { readonly path?: string; readonly value?: { readonly kind?: string } };
}

/** The paths that the request's profile gives this access. */
function listPaths({ sandbox }: RequestContext, access: 'write' | 'deny'): string[] {
  const entries = sandbox?.permissions?.file_system?.entries ?? [];
  return entries
    .filter((entry) => entry.access === access)
    .flatMap(({ path }) => {
      if (path.path) return fileURLToPath(path.path);
      return path.value?.kind === 'root' ? '/' : [];
    });
}

/**
 * A thread that names no environment gets every one in the runtime. A command carries its thread's
 * id. A file operation carries only a profile, which must be that of a grant on this workspace.
 */
export function isFromThread(
  { method, params }: RuntimeMessage,
  threadId: string | undefined,
  { workspace, codexHome }: ResolvedGrant,
): boolean {
  const context: RequestContext = params;
  if (method === 'process/start') return !!threadId && context.metadata?.threadId === threadId;
  if (!context.sandbox) return METHODS_WITHOUT_PROFILE.includes(method);
  const cwd = context.sandbox.policyContext?.cwd;
  return (
    cwd !== undefined &&
    isWithin(fileURLToPath(cwd), workspace) &&
    listPaths(context, 'deny').includes(codexHome)
  );
}

/** After an approval, the runtime adds writable paths to the profile of that one request. */
export function isApprovedEscalation({ params }: RuntimeMessage, grant: ResolvedGrant): boolean {
  return listPaths(params, 'write').some((path) => !grant.write.includes(path));
}
