/** The requests that the relay answers itself, so that they need no sandbox and trust none. */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { ResolvedGrant } from '../../grant/scan/resolve-grant.ts';
import { createErrorReply, type RpcReply } from '../executor-protocol.ts';
import type { RuntimeMessage } from './relay-server.ts';

const SKILL_ROOT = /\/\.(agents|codex)\/skills$/;
const NO_LAYERS = { layers: [], cloudInsertionIndex: 0 };
const NOT_FOUND = createErrorReply('No such file or directory (os error 2)', -32004);

/** The executor's own configuration could add MCP servers, and a command can forge it. */
const EMPTY_CONFIG = {
  ...{ userHomeDir: null, codexHomeDir: 'file:///nonexistent', hostname: null },
  ...{ config: NO_LAYERS, requirements: NO_LAYERS },
};

/** The optional methods that the relay supports. */
const CAPABILITIES = {
  // Managed settings can require Codex's proxy. The relay drops those fields, and ours applies.
  networkProxyLaunch: true,
  networkProxyReviewDomains: true,
  networkProxyTransparentTcp: true,
  environmentConfigRead: true,
  fsWatchMissing: true,
  sandboxedFileStreaming: true,
  linuxRootWritePreservesDevices: true,
  linuxApprovedRootWritePreservesRestrictions: true,
};

/** The reply to `message`, or `undefined` if only the executor can give it. */
export function getLocalReply(
  { method, params }: RuntimeMessage,
  grant: ResolvedGrant,
  executorInfo: object,
): RpcReply | undefined {
  switch (method) {
    case 'initialize': {
      const sessionId = params.resumeSessionId ?? randomUUID();
      return { result: { sessionId, environmentInfo: describeEnvironment(grant, executorInfo) } };
    }
    case 'environment/info':
      return { result: describeEnvironment(grant, executorInfo) };
    case 'environment/status':
      return { result: { status: 'ready' } };
    case 'environmentConfig/read':
      return { result: EMPTY_CONFIG };
    // The runtime watches for skills to appear. In an untrusted workspace none ever does.
    case 'fs/watchMissing':
      return { result: { watching: !grant.trustsWorkspace } };
  }
  // Even in an untrusted project, a `$name` in an instruction would load the skill of that name.
  if (typeof params.path !== 'string' || !SKILL_ROOT.test(params.path)) return undefined;
  return grant.trustsWorkspace && existsSync(fileURLToPath(params.path)) ? undefined : NOT_FOUND;
}

function describeEnvironment({ workspace, temp }: ResolvedGrant, executorInfo: object): object {
  const tempUrl = pathToFileURL(temp).href;
  return {
    ...executorInfo,
    cwd: pathToFileURL(workspace).href,
    userHomeDir: tempUrl,
    tempDir: tempUrl,
    // The model's prompt lists these, so the thread's own random directory is named by its parent.
    temporaryDirectories: ['/tmp', dirname(dirname(temp))].map((path) => pathToFileURL(path).href),
    capabilities: CAPABILITIES,
  };
}
