// `npm start` is the short audit; `npm start -- ARGS` is the command line itself.
import './setup.ts';

if (process.argv.length === 2) process.argv.push('audit', '--short');
process.chdir(process.env.INIT_CWD ?? '.');
await import('../dist/cli/main.js');
