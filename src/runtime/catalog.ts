import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createTempDirectory, removeTempDirectory } from '../util/temp-directory.ts';
import { withTimeout } from '../util/timeout.ts';

const TIMEOUT_MS = 10_000;
/** The runtime's default for a model that is not in its catalog. */
const FALLBACK_MODALITIES = ['text', 'image'];

interface CatalogModel {
  slug: string;
  input_modalities?: string[];
}

/**
 * The model metadata for one app-server's account. The protocol exposes too little of it, so it is
 * read from `codex debug models`. If that fails, requests are larger and nothing else changes.
 */
export class Catalog {
  readonly #readJson: (signal: AbortSignal) => Promise<string>;
  #models: Promise<CatalogModel[]> | undefined;
  #file: Promise<string | undefined> | undefined;
  #directory: string | undefined;
  #fileCount = 0;

  constructor(readJson: (signal: AbortSignal) => Promise<string>) {
    this.#readJson = readJson;
  }

  async getModalities(slug: string): Promise<string[]> {
    const models = await this.#loadModels();
    return models.find((model) => model.slug === slug)?.input_modalities ?? FALLBACK_MODALITIES;
  }

  /** A catalog file whose models have no tools, which would add 10 KB to a request that can use none. */
  getToollessFile(): Promise<string | undefined> {
    this.#file ??= this.#writeToollessFile().catch((error) => {
      this.#file = undefined;
      throw error;
    });
    return this.#file;
  }

  /** Discards the metadata, after the account has changed. */
  invalidate(): void {
    this.#models = this.#file = undefined;
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#file]);
    if (this.#directory) await removeTempDirectory(this.#directory);
  }

  async #writeToollessFile(): Promise<string | undefined> {
    const models = await this.#loadModels();
    if (models.length === 0) return undefined;
    this.#directory ??= createTempDirectory();
    const file = join(this.#directory, `models-${this.#fileCount++}.json`);
    await writeFile(file, JSON.stringify({ models }));
    return file;
  }

  #loadModels(): Promise<CatalogModel[]> {
    this.#models ??= withTimeout({ timeoutMs: TIMEOUT_MS }, this.#readJson)
      .then((json) => JSON.parse(json).models.map(removeTools))
      .catch(() => []);
    return this.#models;
  }
}

function removeTools(model: CatalogModel): object {
  return {
    ...model,
    tool_mode: undefined,
    multi_agent_version: undefined,
    apply_patch_tool_type: undefined,
    experimental_supported_tools: [],
    supports_search_tool: false,
    // The thread has its own prompt, and the runtime parses this file for every thread.
    base_instructions: '',
    model_messages: undefined,
  };
}
