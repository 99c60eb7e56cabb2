import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Notice } from '../../results.ts';
import {
  getAncestors,
  getOutermostPaths,
  getPathAndAncestors,
  isWithin,
  isWithinAny,
} from '../../util/paths.ts';
import { getStats, readVersion } from '../../util/trace-path.ts';
import { createGrantError } from '../validate-grant.ts';
import { isToolDirectory } from './credential-files.ts';
import { findGitCredentials, locateRepository, type Repository } from './git.ts';
import { readGlobalGitConfig } from './git-config.ts';
import { ProtectedPaths } from './protected-paths.ts';
import { type QuarantineScope, quarantineNewEntries } from './quarantine-pass.ts';
import { findGitReferences } from './references/git-references.ts';
import { findHardLinks } from './references/hard-links.ts';
import { findOwnCode } from './references/own-code.ts';
import { findSettingsReferences } from './references/settings-references.ts';
import { findSystemSecrets, SecretClassifier } from './secrets.ts';
import { type ScanResult, TreeScanner } from './tree-scanner.ts';
import { startWatchdog } from './watchdog.ts';

/** Each is a mount, and is checked before every command. */
const MAX_SECRET_FILES = 2000;

/** The real paths of a grant, as the caller named them. */
export interface MonitorScope {
  readonly workspace: string;
  readonly read: readonly string[];
  /** Readable too, but naming one shows none of its credential files. */
  readonly cache: readonly string[];
  /** Every path of `grant.write`, also those inside another. */
  readonly write: readonly string[];
  /** Always hidden, and not scanned. */
  readonly deny: readonly string[];
  /** Always read-only. */
  readonly readOnly: readonly string[];
  /** The main git directory, if the workspace is a linked worktree. */
  readonly commonGitDirectory: string | undefined;
  readonly home: string;
  /** The agent's temporary directory, which is next to the thread's other private directories. */
  readonly temp: string;
  readonly env: NodeJS.ProcessEnv;
}

/** The exceptions to a grant that follow from what its directories hold. */
export interface Restrictions {
  readonly deny: readonly string[];
  /** Read-only even in a writable directory, because code outside the sandbox runs or trusts them. */
  readonly readOnly: readonly string[];
  /** Socket files, through which a command could reach a process outside the sandbox. */
  readonly sockets: readonly string[];
}

/** Scans a thread's granted directories before and after the agent's work. */
export class GrantMonitor {
  readonly #scope: MonitorScope;
  /** The directories whose secrets are hidden. */
  readonly #granted: readonly string[];
  readonly #roots: readonly string[];
  readonly #scanner: TreeScanner;
  readonly #classifier: SecretClassifier;
  readonly #ownCode: readonly string[];
  readonly #serialize = pLimit(1);
  #protected: ProtectedPaths | undefined;
  #hidden: ReadonlySet<string> = new Set();
  /** The version of each credential file that the agent wrote. It may read those. */
  readonly #agentFiles = new Map<string, string | undefined>();

  constructor(scope: MonitorScope) {
    const { workspace, read, cache, write, deny, commonGitDirectory } = scope;
    this.#scope = scope;
    this.#roots = [...new Set([workspace, ...read, ...cache, ...write])].filter(
      (path) => !isWithinAny(path, deny),
    );
    this.#granted = [...this.#roots, ...(commonGitDirectory ? [commonGitDirectory] : [])];
    this.#scanner = new TreeScanner(write, deny, cache);
    this.#ownCode = findOwnCode(write);
    this.#classifier = new SecretClassifier(this.#granted);
  }

  /**
   * Returns the restrictions for the next command. New protected paths are taken to be the user's,
   * unless `isAgentActive`: then a command of the agent's may have created them.
   */
  refresh(isAgentActive = false): Promise<Restrictions> {
    return this.#serialize(async () => {
      const scan = await this.#scanner.scan(this.#roots);
      const repositories = this.#listRepositories(scan);
      if (!isAgentActive || !this.#protected) this.#protected = this.#snapshot(scan, repositories);

      const secrets = await this.#findSecrets(scan, repositories);
      const { deny, readOnly, workspace, write } = this.#scope;
      const existing = [...this.#protected.existing]
        .filter(getStats)
        .filter(
          (path) =>
            isWithinAny(path, write) || (isWithinAny(path, [workspace]) && path.isWellFormed()),
        );
      existing.push(...findHardLinks(existing, this.#getQuarantineScope().roots));
      secrets.push(...findHardLinks(secrets, this.#roots).filter((path) => !this.#isNamed(path)));
      // A read-only mount does not stop a write to a named pipe.
      const pipes = scan.pipes.filter(
        (path) =>
          (!isWithinAny(path, write) || isWithinAny(path, readOnly)) && !this.#isNamed(path),
      );
      this.#assertEnforceable(secrets, scan.unreadable, [...existing, ...pipes]);
      this.#hidden = new Set([...secrets, ...scan.unreadable, ...pipes]);
      const systemSecrets = findSystemSecrets().filter(
        (path) => !this.#roots.some((root) => isWithin(root, path)),
      );
      return {
        deny: getOutermostPaths([...deny, ...systemSecrets, ...[...this.#hidden].sort()]),
        readOnly: [...readOnly, ...getOutermostPaths(existing).sort()],
        sockets: scan.sockets.toSorted(),
      };
    });
  }

  /** Whether the latest {@link refresh} hides the entry at this real path. */
  isHidden(path: string): boolean {
    return this.#hidden.has(path) || this.#scope.deny.includes(path);
  }

  /** Whether this real path is hidden, or code outside the sandbox runs or trusts what is there. */
  isProtected(path: string): boolean {
    const isHidden = getPathAndAncestors(path).some((entry) => this.isHidden(entry));
    return isHidden || (this.#protected?.isLoaded(path) ?? false);
  }

  /** Makes inert what has appeared at a protected path since {@link refresh}, and reports it. */
  quarantine(): Promise<Notice[]> {
    return this.#serialize(async () => {
      const scope = this.#getQuarantineScope();
      if (!this.#protected || scope.roots.length === 0) return [];
      const { notices, scan } = await quarantineNewEntries(this.#protected, this.#scanner, scope);
      await this.#recordAgentFiles(scan);
      return notices;
    });
  }

  /** Has another process run {@link quarantine} if this one ends before the result is disposed. */
  startWatchdog(): Disposable | undefined {
    const snapshot = this.#protected;
    return snapshot && startWatchdog({ snapshot, scope: this.#getQuarantineScope() });
  }

  #getQuarantineScope(): QuarantineScope {
    const { write, deny, temp } = this.#scope;
    const roots = this.#roots.filter((path) => isWithinAny(path, write));
    return { roots, scratch: dirname(temp), hidden: [...deny, ...this.#hidden] };
  }

  /** The repositories in the granted directories, and those that contain one of them. */
  #listRepositories({ gitEntries, gitDirectories }: ScanResult): Repository[] {
    const enclosing = this.#roots
      .flatMap(getAncestors)
      .map((directory) => join(directory, '.git'))
      .filter(getStats);
    // The global configuration applies to the workspace even if it is no repository yet.
    const entries = new Set([join(this.#scope.workspace, '.git'), ...gitEntries, ...enclosing]);
    return [
      ...entries.values().map((entry) => locateRepository(dirname(entry), entry)),
      ...gitDirectories.map((directory) => locateRepository(directory, directory)),
    ];
  }

  #snapshot(scan: ScanResult, repositories: Repository[]): ProtectedPaths {
    const { workspace, write, home, env } = this.#scope;
    const globalConfig = readGlobalGitConfig(env, home);
    const references = [
      ...globalConfig.files,
      ...repositories.flatMap((repository) =>
        findGitReferences(repository, globalConfig, workspace, home),
      ),
      ...findSettingsReferences(scan.autoLoaded, home),
      ...this.#ownCode,
    ];
    return new ProtectedPaths(scan, references, workspace, write);
  }

  /** Whether the grant names this credential file, and so shows it. */
  #isNamed(path: string): boolean {
    const named = [...this.#scope.read, ...this.#scope.write];
    return named.includes(path) || isWithinAny(path, named.filter(isToolDirectory));
  }

  async #findSecrets(scan: ScanResult, repositories: Repository[]): Promise<string[]> {
    const { home } = this.#scope;
    const gitFiles = repositories
      .flatMap((repository) => findGitCredentials(repository, home))
      .filter((path) => isWithinAny(path, this.#granted));
    const files = (await this.#classifier.findSecrets(scan.candidates)).filter(
      (path) => !this.#agentFiles.has(path) || this.#agentFiles.get(path) !== readVersion(path),
    );
    return [...new Set([...files, ...gitFiles])].filter((path) => !this.#isNamed(path));
  }

  async #recordAgentFiles({ candidates }: ScanResult): Promise<void> {
    for (const path of await this.#classifier.findSecrets(candidates)) {
      if (!this.#hidden.has(path) && isWithinAny(path, this.#scope.write))
        this.#agentFiles.set(path, readVersion(path));
    }
  }

  #assertEnforceable(secrets: string[], unreadable: string[], others: string[]): void {
    const { workspace } = this.#scope;
    const root = unreadable.find((path) => this.#roots.includes(path));
    const invalid = [...secrets, ...unreadable, ...others].find((path) => !path.isWellFormed());
    const problem =
      (root &&
        `${root} cannot be listed, so its secrets cannot be hidden. Check its permissions.`) ||
      (invalid &&
        `${JSON.stringify(invalid)} must be hidden or read-only, but its path is not valid UTF-8. Rename it, or add a directory above it to grant.deny.`) ||
      (secrets.length > MAX_SECRET_FILES &&
        `${workspace} holds over ${MAX_SECRET_FILES} .env files and other credential files, more than the sandbox can hide. Set cwd to a smaller directory.`);
    if (problem) throw createGrantError(problem, { parameter: 'cwd', value: workspace });
  }
}
