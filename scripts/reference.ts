// `npm run docs` writes docs/api.md from the doc comments in the built declarations.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import manifest from '../package.json' with { type: 'json' };

const ROOT = join(import.meta.dirname, '..');

/** The sections of the main entry point, each with the source paths that it covers. */
const SECTIONS: [title: string, paths: RegExp][] = [
  ['Client, threads and turns', /client\/(codex|thread|turn)\./],
  ['Options', /options\.|timeout\.|listing\.|exec\.|config\./],
  ['Grants', /grant\//],
  ['Input', /input\//],
  ['Schemas and tools', /schema\/|tools\//],
  ['Changes', /changes\/|check/],
  ['Results and errors', /results\.|errors\.|turn\/|thread\/|command\./],
  ['Login, runtime and tracing', /./],
];

const INTRODUCTION = `# API reference

This page lists every exported name. It is generated from the doc comments, which your editor also shows, with
examples. [Events, notices and errors](events.md) and the [command line](cli.md) have their own pages.

The package is ESM only. An unknown option is an error. The namespace \`protocol\` holds the types of Codex's
app-server protocol, such as \`ThreadItem\`.`;

/** The pattern of a doc comment and its statement, at one level of tsc's indentation. */
const matchStatements = (source: string, indent: string) =>
  source.matchAll(
    new RegExp(
      `^(?:${indent}/\\*\\*((?:(?!\\*/)[^])*)\\*/\\n)?${indent}([^\\s/}].*(?:\\n${indent}(?: {4}|\\}).*)*)`,
      'gm',
    ),
  );

function toProse(name: string, comment = ''): string {
  const text = comment.replace(/^ *\* ?(- )?/gm, '').split(/(?:^|\s)@example/)[0] ?? '';
  if (!text.trim()) throw new Error(`${name} has no doc comment.`);
  return text
    .replace(/\{@link ([\w.]+)\}/g, '`$1`')
    .replace(/\s+/g, ' ')
    .trim();
}

const toCode = (text: string): string =>
  `\`${text
    .replace(/\/\*\*.*?\*\//gs, '')
    .replace(/\bget (\w+)\(\)/g, '$1')
    .replace(/\b(export|declare|readonly) /g, '')
    .replace(/\s+/g, ' ')
    .replace(/;( \}|$)/g, '$1')
    .replaceAll('`', "'")}\``;

function describeExport(name: string, file: string): string {
  const statements = [...matchStatements(readFileSync(file, 'utf8'), '')];
  const [, comment, code] =
    statements.find(([, , code]) => new RegExp(`^export (\\w+ )+${name}\\b`).test(code ?? '')) ??
    [];
  if (!code) throw new Error(`${file} does not declare ${name}.`);
  const introduction = `### ${name}\n\n${toProse(name, comment)}`;
  const [header = '', ...body] = code.split('\n');
  if (!/^export (declare )?(class|interface|const) .*\{$/.test(header))
    return `${introduction}\n\n${toCode(code)}`;

  const bases = /(?<=[\w>] )extends ([A-Z][^=]*) \{$/.exec(header)?.[1];
  const members = [...matchStatements(body.join('\n'), '    ')]
    .filter(([, , member]) => !/^(#private|private )/.test(member ?? ''))
    .map(([, comment, member = '']) => {
      const isDocumented =
        comment || !/^(constructor|readonly (name\b|\[))|: '[^']+';$/.test(member);
      return `- ${toCode(member)}${isDocumented ? `  \n  ${toProse(`${name}.${member}`, comment)}` : ''}`;
    });
  return [`${introduction}${bases ? ` It extends ${toCode(bases)}.` : ''}`, members.join('\n')]
    .join('\n\n')
    .trim();
}

function listExports(entryFile: string): { name: string; file: string }[] {
  const lists = readFileSync(entryFile, 'utf8').matchAll(
    /^export (?:type )?\{([^}]+)\} from '(.+)\.ts'/gm,
  );
  return [...lists].flatMap(([, names = '', path]) =>
    (names.match(/\w+(?=\s*(?:,|$))/g) ?? []).map((name) => ({
      name,
      file: join(dirname(entryFile), `${path}.d.ts`),
    })),
  );
}

/** The text of docs/api.md. Throws if an exported name or one of its members has no doc comment. */
export function generateReference(): string {
  const sections = new Map<string, string[]>(SECTIONS.map(([title]) => [title, []]));
  for (const [subpath, entry] of Object.entries(manifest.exports)) {
    if (typeof entry === 'string') continue;
    for (const { name, file } of listExports(join(ROOT, entry.types))) {
      const path = file.slice(ROOT.length);
      const title =
        subpath === '.'
          ? SECTIONS.find(([, paths]) => paths.test(path))?.[0]
          : join(manifest.name, subpath);
      sections.getOrInsert(title as string, []).push(describeExport(name, file));
    }
  }
  const toAnchor = (title: string): string =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const contents = [...sections.keys()]
    .map((title) => `- [${title}](#${toAnchor(title)})`)
    .join('\n');
  const bodies = [...sections].flatMap(([title, entries]) => [`## ${title}`, ...entries]);
  return `${[INTRODUCTION, contents, ...bodies].join('\n\n')}\n`;
}

if (import.meta.main) writeFileSync(join(ROOT, 'docs/api.md'), generateReference());
