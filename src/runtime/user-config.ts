import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../errors.ts';
import type { ConfigRequirements } from '../protocol/index.ts';
import { type CodexConfig, createConfigError, mergeConfig } from './config.ts';
import type { Connection } from './connection.ts';

/** A login or a background refresh, either of which can deliver a workspace's policy, writes these. */
const HOME_FILES = ['config.toml', 'auth.json', 'cloud-config-bundle-cache.json'];
const ALL_FEATURES_LIMIT = 10_000;

/** The configuration that the runtime would give a new thread. */
export interface ConfigSnapshot {
  /** The effective settings. */
  readonly config: CodexConfig;
  /** The settings of `managed_config.toml` and MDM, which override a thread's `config`. */
  readonly managedConfig: CodexConfig;
  /** The constraints of `requirements.toml` and of a ChatGPT workspace's policy. */
  readonly requirements: ConfigRequirements | null;
  /** The names of the runtime's features, except removed ones. */
  readonly featureNames: readonly string[];
}

/** Reads the runtime's configuration, and caches it until one of its source files changes. */
export class UserConfig {
  readonly #connection: Connection;
  readonly #threadConfig: CodexConfig;
  #paths: string[];
  #snapshot: ConfigSnapshot | undefined;
  /** The state of `#paths` behind `#snapshot`, or `undefined` if it has a source that is no file. */
  #fingerprint: string | undefined;

  constructor(connection: Connection, codexHome: string, threadConfig: CodexConfig) {
    this.#connection = connection;
    this.#threadConfig = threadConfig;
    this.#paths = HOME_FILES.map((name) => join(codexHome, name));
  }

  /** Returns the same object for as long as the configuration is unchanged. */
  async readSnapshot(): Promise<ConfigSnapshot> {
    // Taken before the requests, so that a change during them invalidates the result.
    const fingerprint = this.#paths.map(getFingerprint).join();
    if (this.#snapshot && this.#fingerprint === fingerprint) return this.#snapshot;

    const [{ config, layers }, { requirements }, featureNames] = await Promise.all([
      this.#connection.request('config/read', { includeLayers: true }),
      this.#connection.request('configRequirements/read', undefined),
      this.#snapshot?.featureNames ?? this.#listFeatures(),
    ]).catch((error) => {
      throw hasCode(error, 'request_refused') ? createConfigError(error.message, error) : error;
    });
    const sources = (layers ?? [])
      .map(({ name }) => name)
      .filter(({ type }) => type !== 'sessionFlags');
    const paths = sources
      .filter((source) => 'file' in source)
      .flatMap(({ type, file }) =>
        // A managed file can appear in the system directory.
        type === 'system' ? [file, dirname(file), join(dirname(file), 'requirements.toml')] : file,
      );
    this.#paths = [...new Set([...this.#paths, ...paths])];
    const isCacheable = !requirements && sources.every((source) => 'file' in source);
    this.#fingerprint = isCacheable ? fingerprint : undefined;

    // `layers` lists the highest precedence first.
    const managedLayers = (layers ?? []).filter(({ name }) =>
      name.type.startsWith('legacyManaged'),
    );
    const snapshot = {
      config: mergeConfig(config as CodexConfig, this.#threadConfig),
      managedConfig: mergeConfig(
        ...managedLayers.map(({ config }) => config as CodexConfig).reverse(),
      ),
      requirements,
      featureNames,
    };
    if (!this.#snapshot || !isDeepStrictEqual(snapshot, this.#snapshot)) this.#snapshot = snapshot;
    return this.#snapshot;
  }

  async #listFeatures(): Promise<string[]> {
    const { data } = await this.#connection.request('experimentalFeature/list', {
      limit: ALL_FEATURES_LIMIT,
    });
    return data.filter(({ stage }) => stage !== 'removed').map(({ name }) => name);
  }
}

function getFingerprint(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false, bigint: true });
  return stats ? `${stats.ino}:${stats.size}:${stats.ctimeNs}` : 'absent';
}
