/** `Promise.withResolvers`, for a promise that nobody has to await: its rejection counts as handled. */
export function createDeferred<T = void>(): PromiseWithResolvers<T> {
  const deferred = Promise.withResolvers<T>();
  deferred.promise.catch(ignore);
  return deferred;
}

/** For a failure that is reported elsewhere, or that leaves nothing to do. */
export function ignore(): undefined {}
