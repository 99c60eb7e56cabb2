import type { ServerNotification } from '../protocol/index.ts';
import { createDeferred } from '../util/promises.ts';
import type { Connection } from './connection.ts';

type NotificationParams<M> = Extract<ServerNotification, { method: M }>['params'];

/**
 * Listens for the first `method` notification that `matches`, until disposed. Call it before the
 * request that causes the notification, which can precede the reply. Rejects if the runtime exits.
 */
export function waitForNotification<M extends ServerNotification['method']>(
  connection: Connection,
  threadId: string,
  method: M,
  matches: (params: NotificationParams<M>) => boolean | Promise<boolean> = () => true,
): Disposable & { readonly promise: Promise<NotificationParams<M>> } {
  const { promise, resolve, reject } = createDeferred<NotificationParams<M>>();
  const unlisten = connection.listen(threadId, {
    onExit: reject,
    onEvent(event) {
      if (event.method !== method) return;
      const params = event.params as NotificationParams<M>;
      Promise.try(matches, params).then((isMatch) => isMatch && resolve(params as never), reject);
    },
  });
  return { promise, [Symbol.dispose]: unlisten };
}
