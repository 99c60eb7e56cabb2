/** An item of a Responses request, with the fields that tests most often read. */
export interface RequestItem {
  /** Such as `'message'`, `'function_call'` or `'function_call_output'`. */
  readonly type: string;
  /** A message's role. */
  readonly role?: string;
  /** The tool's name, on a call or a native output. */
  readonly name?: string;
  /** The tool's namespace. */
  readonly namespace?: string;
  /** The id that links an output to its call. */
  readonly call_id?: string;
  /** A message's parts. */
  readonly content?: readonly RequestPart[];
  /** A tool's output. */
  readonly output?: string | readonly RequestPart[];
  /** Every other field. */
  readonly [field: string]: unknown;
}

/** A part of a message or of a tool's output. */
export interface RequestPart {
  /** Such as `'input_text'` or `'input_image'`. */
  readonly type: string;
  /** The text, if it is text. */
  readonly text?: string;
  /** Every other field. */
  readonly [field: string]: unknown;
}

/** A tool's output as the model got it, in either delivery. */
export interface ToolOutput {
  /** The tool's name, from the output or from its call. */
  readonly name: string | undefined;
  /** The tool's namespace. */
  readonly namespace: string | undefined;
  /** Its text parts, joined. */
  readonly text: string;
  /** The item itself. */
  readonly item: RequestItem;
}

/** One request that the runtime sent to the model. */
export class ModelRequest {
  /** The parsed body. The `input` of an incremental request is reassembled to the whole conversation. */
  readonly body: { readonly input: readonly RequestItem[]; readonly [field: string]: unknown };
  /** The size of the body or WebSocket frame as it was sent, before compression. */
  readonly bytes: number;
  /** The HTTP headers. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;

  /** @internal */
  constructor(body: ModelRequest['body'], bytes: number, headers: ModelRequest['headers']) {
    this.body = body;
    this.bytes = bytes;
    this.headers = headers;
  }

  /** The conversation so far, oldest first. */
  get input(): readonly RequestItem[] {
    return this.body.input;
  }

  /** The id of the thread that sent the request. */
  get threadId(): string | undefined {
    return this.#metadata.thread_id;
  }

  /** Whether the runtime is asking for a summary of the history. */
  get isCompaction(): boolean {
    return /"request_kind":"compact/.test(this.#metadata['x-codex-turn-metadata'] ?? '');
  }

  /** @internal */
  get isRemoteCompaction(): boolean {
    return this.input.at(-1)?.type === 'compaction_trigger';
  }

  /** The declared tools, as `name` or `namespace.name`. */
  get toolNames(): string[] {
    type Spec = { type: string; name?: string; tools?: Spec[] };
    const getToolNames = ({ type, name = type, tools }: Spec): string[] =>
      tools
        ?.flatMap(getToolNames)
        .map((inner) => (name === 'functions' ? inner : `${name}.${inner}`)) ?? [name];
    const lists = [this.body, ...this.input].map(({ tools }) => (tools ?? []) as Spec[]);
    return lists.flat().flatMap(getToolNames);
  }

  /** Whether the model reaches its tools by writing JavaScript, as Codex's catalog models do. */
  get isCodeMode(): boolean {
    return this.toolNames.includes('exec');
  }

  /** Every tool output, oldest first: external messages, and the results of the model's own calls. */
  get toolOutputs(): ToolOutput[] {
    const calls = new Map(
      this.input.filter(({ type }) => type.endsWith('_call')).map((call) => [call.call_id, call]),
    );
    return this.input
      .filter(({ type }) => type.endsWith('_call_output'))
      .map((item) => {
        const { name, namespace } = (item.call_id && calls.get(item.call_id)) || item;
        return { name, namespace, text: joinTextParts(item.output), item };
      });
  }

  /** The text of each message in these roles, oldest first. */
  texts(...roles: ('user' | 'developer' | 'system' | 'assistant')[]): string[] {
    return this.input
      .filter(({ role, content }) => content && roles.some((expectedRole) => expectedRole === role))
      .map(({ content }) => joinTextParts(content));
  }

  get #metadata(): Record<string, string | undefined> {
    return (this.body.client_metadata ?? {}) as Record<string, string>;
  }
}

function joinTextParts(parts: string | readonly RequestPart[] = ''): string {
  return typeof parts === 'string' ? parts : parts.map(({ text }) => text ?? '').join('');
}
