import { type ContentItem, getMedia } from '../input/content.ts';
import { toImageParts } from '../input/user-files.ts';
import type { PartitionedInput } from '../input/wire.ts';
import type { FunctionCallOutputContentItem, JsonValue } from '../protocol/index.ts';
import type { Notice } from '../results.ts';
import { filterConfig } from '../runtime/config.ts';
import { waitForNotification } from '../runtime/wait-for-notification.ts';
import { withTimeout } from '../util/timeout.ts';
import { Session } from './session.ts';

const PROBE_TIMEOUT_MS = 60_000;
const PROVIDER_KEY = /^(model_providers|openai_base_url)\b/;

/** Returns a notice for each image or audio part that the runtime will silently drop or downscale. */
export async function checkMedia(
  session: Session,
  model: string,
  { user, messages }: PartitionedInput,
): Promise<Notice[]> {
  const images = (await Promise.all(user.map(toImageParts))).flat();
  const media = [{ toolName: 'the instruction', content: images }, ...messages].flatMap(
    ({ toolName, content }) => getMedia(content).map((item) => ({ toolName, item })),
  );
  if (media.length === 0) return [];

  const items = media.map(({ item }) => item);
  const [modalities, recorded, { imageDimensionsFromData }] = await Promise.all([
    session.supervisor.getBackend().then(({ catalog }) => catalog.getModalities(model)),
    probeMedia(session, model, items),
    import('image-dimensions'),
  ]);
  const getDimensions = (item: FunctionCallOutputContentItem): number[] => {
    const base64 = 'image_url' in item ? item.image_url.slice(item.image_url.indexOf(',') + 1) : '';
    const size = imageDimensionsFromData(Buffer.from(base64, 'base64'));
    return size ? [size.width, size.height] : [];
  };

  return media.flatMap(({ toolName, item }, index): Notice | [] => {
    const kind = item.type === 'input_image' ? 'image' : 'audio';
    const sentItem = recorded[index]?.find(({ type }) => type === item.type);
    if (!sentItem || !modalities.includes(kind)) {
      const cause = modalities.includes(kind)
        ? 'Codex could not decode it'
        : `${model} takes no ${kind}`;
      const message = `The model did not get the ${kind} from ${toolName}: ${cause}.`;
      return { code: 'media_dropped', message };
    }
    const [original, sent] = [getDimensions(item), getDimensions(sentItem)];
    // Compare the longer sides, because an EXIF rotation swaps width and height.
    if (sent.length === 0 || Math.max(...sent) >= Math.max(...original)) return [];
    const message = `Codex downscaled the image from ${toolName}: ${original.join('×')} to ${sent.join('×')}. Split or crop it if small text must be legible.`;
    return { code: 'image_downscaled', message };
  });
}

/** Returns what the runtime records for each of `items`, in a temporary thread that calls no model. */
async function probeMedia(
  session: Session,
  model: string,
  items: ContentItem[],
): Promise<FunctionCallOutputContentItem[][]> {
  // A new thread may open a connection, so it must not fall back to the default provider.
  const { modelProvider } = session.reply;
  const config = filterConfig(session.plan.options.config ?? {}, (key) => PROVIDER_KEY.test(key));
  const probe = await Session.open(
    session.supervisor,
    { kind: 'start' },
    { grant: 'none', ephemeral: true, model, modelProvider, config, rawEvents: true },
  );
  const { connection } = probe;
  const recorded: FunctionCallOutputContentItem[][] = [];
  try {
    using done = waitForNotification(
      connection,
      probe.id,
      'rawResponseItem/completed',
      ({ item }) => {
        if (item.type !== 'function_call_output') return false;
        recorded.push(Array.isArray(item.output) ? item.output : []);
        return recorded.length === items.length;
      },
    );
    const outputs = items.map((item) => ({
      type: 'function_call_output',
      name: 'probe',
      output: [item],
    }));
    await connection.request('thread/inject_items', {
      threadId: probe.id,
      items: outputs as JsonValue[],
    });
    await withTimeout({ timeoutMs: PROBE_TIMEOUT_MS }, () => done.promise);
    return recorded;
  } finally {
    void probe.close(true);
  }
}
