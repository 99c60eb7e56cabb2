import type { ClientRequest } from './generated/ClientRequest.ts';
import type { Replies } from './generated/Replies.ts';

export type { FunctionCallOutputContentItem } from './generated/FunctionCallOutputContentItem.ts';
export type { InitializeResponse } from './generated/InitializeResponse.ts';
export type { ServerNotification } from './generated/ServerNotification.ts';
export type { ServerRequest } from './generated/ServerRequest.ts';
export type { JsonValue } from './generated/serde_json/JsonValue.ts';
export type * from './generated/v2/index.ts';

/** A request that the runtime answers. */
export type Method = ClientRequest['method'];

/** What a request takes. */
export type Params<M extends Method> = Extract<ClientRequest, { method: M }>['params'];

/** What a request gives back. */
export type Reply<M extends Method> = Replies[M];
