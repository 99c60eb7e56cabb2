/** An `import` of `node:http` evaluates its `WebSocket` getter, which loads undici and doubles our import time. */
export function loadHttp(): typeof import('node:http') {
  return process.getBuiltinModule('node:http');
}
